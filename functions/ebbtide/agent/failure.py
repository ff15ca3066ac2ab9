"""How a run ends badly."""

from ebbtide.common.errors import EbbtideError


class RunFailed(EbbtideError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Finding(RunFailed):
    """A guard has stopped the run, and lets one pass once a person has accepted this id."""

    def __init__(self, reason: str, message: str, id_: str) -> None:
        super().__init__(reason, message)
        self.id = id_
