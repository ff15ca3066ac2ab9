"""The reasons for which a run ends, and the conditions that say what it left behind."""

from collections.abc import Iterable

from ebbtide.kube.conditions import Condition

SUCCEEDED = "UpdateSucceeded"
FAILED = "UpdateFailed"
ABORTED = "Aborted"
#: It was dropped before it began, and counts as no attempt.
DROPPED = "Canceled"
#: A person stopped it.
CANCELLED = "Cancelled"
CONFLICT = "UpdateConflict"
DEADLINE_EXCEEDED = "DeadlineExceeded"
DELETED = "UpdateDeleted"
DELETES_EVERYTHING = "DeletesEverything"
INVALID_TOKEN = "InvalidAccessToken"
OUT_OF_MEMORY = "OutOfMemory"
PLAN_OUTDATED = "PlanOutdated"
PLAN_REJECTED = "PlanRejected"
RESOURCES_UNTRACKED = "ResourcesUntracked"
SOURCE_UNAVAILABLE = "SourceUnavailable"
SPEC_INVALID = "SpecInvalid"
STATE_AT_RISK = "StateAtRisk"
STATE_LOCKED = "StateLocked"
STATE_LOST = "StateLost"
STATE_MISMATCH = "StateMismatch"
STATE_MOVED = "StateMoved"
STATE_NOT_SAVED = "StateNotSaved"
STATE_SHARED = "StateShared"
UNEXPECTED_CHANGES = "UnexpectedChanges"
VERSION_TOO_LOW = "PulumiVersionTooLow"
BY_A_PERSON = (CANCELLED, PLAN_REJECTED)

LAST_SUCCEEDED = "LastUpdateSucceeded"
CHANGES_PENDING = "ChangesPending"
STATE_DURABLE = "StateDurable"
STATE_ON_POD = "StateOnPod"
TRACKS_RESOURCES = "TracksResources"
OLD_AGENT = "The agent in the workspace's image is too old to save a plan. Rebuild the image."
AT_RISK_REMEDY = "Copy it out and store it with `ebbtide state push`, then delete the pod."


def on_pod_disk(backend: str) -> Condition:
    message = f"The only copy of the state ({backend}) is on the pod's own disk, and is lost with the pod."
    return Condition(STATE_DURABLE, False, "PodDisk", message)


def left_on_pod(places: Iterable[object]) -> Condition:
    """What is on the pod's disk after a run. Unlike StateDurable, this covers other stacks and unsaved state."""
    if where := ", ".join(map(str, places)):
        return Condition(STATE_ON_POD, True, "PodDisk", on_pod_disk(where).message)
    return Condition(STATE_ON_POD, False, "NoLocalState")
