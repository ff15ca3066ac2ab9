"""Rules about pods that several controllers, or a controller and the agent, must agree on."""
