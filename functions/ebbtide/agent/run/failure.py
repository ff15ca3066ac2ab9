"""How a run ends badly."""

from ebbtide.common.errors import EbbtideError
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Finding


class RunFailed(EbbtideError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class NeedsAcceptance(RunFailed):
    """A guard has stopped the run, and lets one pass once a person has accepted the finding."""

    def __init__(self, finding: Finding, message: str) -> None:
        super().__init__(finding.reason, message)
        self.finding = finding


def invalid(field: str, problem: str) -> RunFailed:
    return RunFailed(runs.SPEC_INVALID, f"{field}: {problem}")
