"""Kubernetes resource quantities."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction

from ebbtide.common.errors import BadInput

Requests = dict[str, str]

MAX_BYTES = 2**63 - 1
_NANO = 10**9
_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(("n", "u", "m", "", *"kMGTPE"), start=-3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}
_BYTE_UNITS = {suffix: int(unit) for suffix, unit in _SUFFIXES.items() if unit >= 1}
_QUANTITY = re.compile(
    r"([+-]?)([0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE]([+-]?0{0,40}[0-9]{1,3})|([KMGTPE]i|[numkMGTPE]?))"
)


def parse_quantity(value: object) -> Fraction:
    """The amount, in cores or bytes. As in Kubernetes, it is rounded up to a billionth, and capped if it is binary.

    Kubernetes also reads text with no digit, such as `Mi`, as 0. That is a template's slip, and is refused.
    """
    if not (match := _QUANTITY.fullmatch(str(value).strip())):
        raise BadInput(f"{str(value)[:40]!r} is not a quantity; write it like 100m, 0.5, 64Mi or 1G")
    sign, number, exponent, suffix = match.groups("")
    exact = Fraction(number) * (Fraction(10) ** int(exponent) if exponent else _SUFFIXES[suffix])
    amount = Fraction(math.ceil(exact * _NANO), _NANO)
    if suffix.endswith("i"):
        amount = min(amount, Fraction(MAX_BYTES))
    return -amount if sign == "-" else amount


def exact_quantity(count: int, units: Mapping[str, int]) -> str:
    """With the largest of the `units`, given by suffix, that leaves a whole number."""
    unit, suffix = max((unit, suffix) for suffix, unit in units.items() if count % unit == 0)
    return f"{count // unit}{suffix}" if count else "0"


def bytes_quantity(count: int) -> str:
    return exact_quantity(count, _BYTE_UNITS)


def format_bytes(count: int) -> str:
    """Rounded, for people."""
    power = min(max(abs(count).bit_length() - 1, 0) // 10, 6)
    return f"{count / 1024**power:.2f}".rstrip("0").rstrip(".") + (f"{'KMGTPE'[power - 1]}i" if power else "B")


def parse_size(value: object) -> int:
    """Bytes, as a person gave them."""
    if (amount := parse_quantity(value)) < 0:
        raise BadInput("must not be negative")
    if amount and (amount < 1 or str(value).strip().endswith(("m", "u", "n"))):
        raise BadInput(f"{str(value)[:40]!r} is in fractions of a byte; write it like 500Mi or 2G")
    return math.ceil(amount)


def format_requests(requests: Requests) -> str:
    return ",".join(f"{name}={size}" for name, size in requests.items())


def parse_requests(text: str) -> Requests:
    entries = [re.fullmatch(r"(?i)\s*(cpu|memory)\s*[=:]\s*(\S+)\s*", part) for part in text.split(",")]
    requests = {entry[1].lower(): entry[2] for entry in entries if entry}
    if len(requests) < len(entries) or min(map(parse_quantity, requests.values())) <= 0:
        raise BadInput("write it like cpu=2,memory=4Gi, with amounts above 0")
    return requests
