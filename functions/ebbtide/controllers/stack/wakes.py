"""The names of this controller's reconcilers, by which they wake each other. Stored markers hold them."""

from ebbtide.runtime.hints import Wake

STACK = "stack"
RETENTION = "history"
POLL = "source"
SLOTS = "slots"
DEPENDENTS = "dependents"
CONSUMERS = "consumers"
INPUTS = "inputs"
PLANS = "plans"
NOTIFY = "notify"

SLOT_TABLE = Wake(SLOTS, "", "all")
