"""A plan that one run makes and a later one applies, perhaps in another pod."""
