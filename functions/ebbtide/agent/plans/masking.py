"""Turns a proposal into the document that people see."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ebbtide.agent.plans.proposal import Difference, Proposal, Step, Steps
from ebbtide.agent.run.log import RunLog
from ebbtide.resources.plan.document import SENSITIVE, UNKNOWN, Attribute, Change, Document
from ebbtide.resources.update.records import ACTIONS, Counts

#: An object may have 1.5 MiB.
MAX_BYTES = 900_000
_MAX_VALUE = 4000
_OVERHEAD = 80


def document(proposal: Proposal, log: RunLog) -> Document:
    """The run's log knows its secrets, and learns those of the plan."""
    addresses = [log.redact(step.address) for step in proposal.steps]
    hide_replaced_secrets(proposal.steps, log)
    log.hide(_strings(proposal.secrets))
    pairs = zip(addresses, proposal.steps, strict=True)
    shown, abridged = _fitting([Change(address, step.action, _attributes(step, log)) for address, step in pairs])
    return Document(
        summary=f"Plan: {Counts.of(step.action for step in proposal.steps)}.",
        changes=[each for each in shown if each.action in ACTIONS],
        other=[each for each in shown if each.action not in ACTIONS],
        abridged=abridged,
    )


def hide_replaced_secrets(steps: list[Step], log: RunLog) -> None:
    """What a secret takes the place of is most likely its predecessor."""
    every = [each for step in steps for each in step.differences]
    log.hide(_strings([each.before for each in every if _has_secret(each.after, log)]))


def _attributes(step: Step, log: RunLog) -> list[Attribute]:
    attributes = []
    for each in step.differences:
        # Either path may be the longer one.
        forces = any(path[: len(each.path)] == each.path[: len(path)] for path in step.forcing)
        if forces or not each.is_unknown or each.before is not None or step.action != "create":
            attributes.append(Attribute(log.redact(_path(each.path)), *_values(each, log), forces))
    return attributes


def _values(difference: Difference, log: RunLog) -> tuple[str | None, str | None]:
    def shown(value: Any) -> str | None:
        if value is None:
            return None
        if difference.is_secret or any(map(log.is_secret, _strings(value))):
            return SENSITIVE
        text = log.redact(json.dumps(value, ensure_ascii=False))
        return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}… ({len(text):,} characters)"

    return shown(difference.before), UNKNOWN if difference.is_unknown else shown(difference.after)


def _has_secret(value: Any, log: RunLog) -> bool:
    text = json.dumps(value, ensure_ascii=False)
    return log.redact(text) != text or any(map(log.is_secret, _strings(value)))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value:
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _strings(part)


def _path(steps: Steps) -> str:
    parts = (f".{step}" if re.fullmatch(r"[A-Za-z_][-\w]*", str(step)) else f"[{json.dumps(step)}]" for step in steps)
    return "".join(parts).removeprefix(".") or "value"


def _fitting(changes: list[Change]) -> tuple[list[Change], bool]:
    """Room goes to addresses before attributes, and to what destroys before the rest."""
    by_danger = sorted(changes, key=lambda each: (not each.destroys, each.address))
    room = MAX_BYTES
    listed = [each for each in by_danger if (room := room - _size(each.address)) >= 0]
    whole = [each for each in listed if (room := room - _size(*(vars(one) for one in each.attributes))) >= 0]
    kept = whole + [replace(each, attributes=[]) for each in listed[len(whole) :]]
    return sorted(kept, key=lambda each: each.address), len(whole) < len(changes)


def _size(*parts: object) -> int:
    return len(json.dumps(parts)) + _OVERHEAD
