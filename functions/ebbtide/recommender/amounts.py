"""Whole amounts of a resource: millicores of `cpu` and bytes of `memory`."""

import math

from ebbtide.common.quantities import exact_quantity, parse_quantity

CPU, MEMORY = RESOURCES = ("cpu", "memory")
#: Amounts to one core or byte.
PER_UNIT = {CPU: 1000, MEMORY: 1}
MOST = 10**14
_UNITS = {
    CPU: {suffix: 1000**power for power, suffix in enumerate(("m", "", *"kMGT"))},
    MEMORY: {suffix: 1024**power for power, suffix in enumerate(("", "Ki", "Mi", "Gi", "Ti"))},
}

Amounts = dict[str, int]


def truncated(value: float) -> int:
    return int(max(0, min(value, MOST)))


def from_quantity(resource: str, quantity: object) -> int:
    return math.ceil(parse_quantity(quantity) * PER_UNIT[resource])


def from_quantities(quantities: dict[str, object] | None) -> Amounts:
    return {name: from_quantity(name, value) for name, value in (quantities or {}).items() if name in RESOURCES}


def to_quantity(resource: str, amount: int) -> str:
    return exact_quantity(amount, _UNITS[resource])


def to_quantities(amounts: Amounts) -> dict[str, str]:
    return {resource: to_quantity(resource, amount) for resource, amount in amounts.items()}
