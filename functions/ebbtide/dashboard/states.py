"""The states that the page shows, and their colours."""

from ebbtide.controllers.stack.report import Summary

#: Those that may need a person come first.
STACK_STATES = ("Stalled", "AwaitingApproval", "Retrying", "Cancelled", "Reconciling", "Pending", "Suspended", "Ready")
#: By CSS class.
_TONES = {
    "good": ("Ready", "Succeeded"),
    "busy": ("Reconciling", "Running", "Starting", "Sweeping"),
    "wary": ("AwaitingApproval", "Retrying", "Cancelled", "Overcommitted"),
    "bad": ("Stalled", "Failed", "Pressure"),
}


def stack_state(summary: Summary) -> str:
    is_retrying = summary.state == "Reconciling" and summary.last_result == "failed"
    return "Retrying" if is_retrying else summary.state


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "quiet")
