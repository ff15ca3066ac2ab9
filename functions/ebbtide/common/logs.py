"""Logs as JSON lines. The text of a line is fixed, and what varies goes into fields."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from ebbtide.common.errors import EbbtideError

_logger = logging.getLogger("ebbtide")
_scope: ContextVar[tuple[tuple[str, object], ...]] = ContextVar("log_scope", default=())
_REMIND_SECONDS = 300
_told: dict[str, float] = {}
_told_lock = threading.Lock()


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **dict(_scope.get()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure(level: str, handler: logging.Handler | None = None) -> None:
    # No line shows these, and each would pay for finding them out.
    logging._srcfile, logging.logThreads, logging.logProcesses, logging.logMultiprocessing = None, False, False, False
    handler = handler or logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    # Libraries stay quiet at every level of ours: their debug lines can hold credentials.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    _logger.setLevel(level.upper())


@contextmanager
def scope(**fields: object) -> Iterator[None]:
    """Adds fields to every line written inside the block."""
    token = _scope.set((*_scope.get(), *fields.items()))
    try:
        yield
    finally:
        _scope.reset(token)


def debug(message: str, **fields: object) -> None:
    _logger.debug(message, extra={"fields": fields})


def info(message: str, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def lasting_failure(message: str, error: Exception, **fields: object) -> None:
    """For loops. One cause gets one line, and a reminder now and then, however many of them run into it."""
    now = time.monotonic()
    with _told_lock:
        for cause in [cause for cause, at in _told.items() if now - at > _REMIND_SECONDS]:
            del _told[cause]
        if str(error) in _told:
            return
        _told[str(error)] = now
    failure(message, error, **fields)


def failure(message: str, error: Exception, **fields: object) -> None:
    """An expected failure is a warning. Anything else is a bug of ours, and keeps its traceback."""
    expected = isinstance(error, EbbtideError)
    level = logging.WARNING if expected else logging.ERROR
    _logger.log(level, message, exc_info=None if expected else error, extra={"fields": {**fields, "error": error}})
