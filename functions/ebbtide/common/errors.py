"""Failures that a person can act on. They are shown as one line, never as a traceback."""


class EbbtideError(Exception):
    """Something outside failed; a later attempt may succeed."""


class BadInput(EbbtideError, ValueError):
    """The input is wrong; trying again cannot help."""


class TooLarge(BadInput):
    """The input is past a stated limit."""


def root_cause(error: BaseException) -> str:
    """The innermost message. Wrappers add object addresses and retry counts, which would make a status flap."""
    while (inner := error.__cause__ or getattr(error, "reason", None)) and isinstance(inner, BaseException):
        error = inner
    return str(error) or type(error).__name__
