"""Durations and timestamps. Inside the program, both are seconds."""

import re
from datetime import UTC, datetime

from ebbtide.common.errors import BadInput

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = re.compile(r"([0-9]{1,19}(?:\.[0-9]{0,19})?|\.[0-9]{1,19}) ?(ns|us|µs|ms|s|m|h|d|w) ?")
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,9}}")
LONGEST = 100 * 365 * 86400


def parse_duration(text: str) -> float:
    """A Go duration, with days and weeks too. Units are lower case only, since `M` might mean months."""
    text = text.strip()
    if text == "0":
        return 0
    if not _DURATION.fullmatch(text):
        raise BadInput(f"{text[:40]!r} is not a duration; write it like 90s, 30m, 1h30m or 7d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > LONGEST:
        raise BadInput(f"{text[:40]!r} is longer than 100 years")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, for people."""
    parts: list[str] = []
    rest = round(seconds)
    for unit in "dhms":
        count, rest = divmod(rest, int(_UNITS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
