"""What a platform needs in order to run the functions, made from their declarations."""
