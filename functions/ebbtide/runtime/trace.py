"""What became of one event: for the log, for its sender, and for a recording. It has names, and never contents."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ebbtide.common.times import format_time
from ebbtide.runtime.plan import Plan, Write

#: The key in the data of a recorded event.
RECORDED = "trace"
_MOST_WRITES = 100
_LONGEST_REASON = 300


@dataclass
class Look:
    """One function's work on one object."""

    function: str
    object: str
    decision: str = "failed"
    reason: str = ""
    writes: list[str] = field(default_factory=list)

    def conclude(self, plan: Plan) -> None:
        waits = f"It looks again at {format_time(plan.requeue_at)}." if plan.requeue_at else ""
        self.decision = "write" if self.writes else "hand on" if plan.markers else "wait" if waits else "nothing"
        reason = plan.reason or " ".join(event.message for event in plan.events[:1]) or self.reason or waits
        self.reason = reason.partition("\n")[0][:_LONGEST_REASON]

    def fail(self, error: str) -> None:
        self.decision, self.reason = "failed", error[:_LONGEST_REASON]


@dataclass
class Trace:
    outcome: str = ""
    error: str = ""
    looks: list[Look] = field(default_factory=list)


_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
_look: ContextVar[Look | None] = ContextVar("look", default=None)


@contextmanager
def tracing() -> Iterator[Trace]:
    """The dispatcher fills it in. A block inside another shares its trace."""
    token = _trace.set(trace := _trace.get() or Trace())
    try:
        yield trace
    finally:
        _trace.reset(token)


@contextmanager
def looking(function: str, about: str) -> Iterator[Look]:
    token = _look.set(look := Look(function, about))
    if trace := _trace.get():
        trace.looks.append(look)
    try:
        yield look
    finally:
        _look.reset(token)


def note(write: Write) -> None:
    if (look := _look.get()) and len(look.writes) <= _MOST_WRITES:
        look.writes.append(f"{write.verb} {write.ref}" if len(look.writes) < _MOST_WRITES else "and more")
