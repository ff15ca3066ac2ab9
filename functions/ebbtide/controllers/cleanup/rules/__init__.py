"""Whether one object stays or goes. Nothing here makes a request of its own."""
