"""CloudEvents that tell people of held plans, failures and drift. They wait in the queue while the sink is down."""
