"""How a controller is called: from an event, through its decision, to the writes and the queue."""
