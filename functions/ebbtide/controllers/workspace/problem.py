"""Why a Workspace is not ready."""

from typing import NamedTuple


class Problem(NamedTuple):
    reason: str
    message: str
    #: Whether it takes a person to fix.
    stalled: bool = False
