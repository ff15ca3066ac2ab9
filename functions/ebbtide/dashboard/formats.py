"""Numbers, times and messages as the page writes them."""

import time

from ebbtide.common.quantities import format_bytes
from ebbtide.common.times import format_duration, format_time
from ebbtide.dashboard.states import tone
from ebbtide.recommender.amounts import CPU

_LONGEST_MESSAGE = 240


def relative(at: float) -> str:
    """Coarse, so that the page does not tick."""
    ahead = at - time.time()
    if abs(ahead) < 60:
        return "within a minute" if ahead > 2 else "just now"
    span = format_duration(abs(ahead) // 60 * 60)
    return f"in {span}" if ahead > 0 else f"{span} ago"


def size(count: int | None) -> str:
    return "unknown" if count is None else format_bytes(count)


def cores(millicores: int) -> str:
    return f"{millicores}m" if 0 < millicores < 1000 else f"{millicores / 1000:,.2f}".rstrip("0").rstrip(".")


def shortened(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else message[:_LONGEST_MESSAGE] + "…"


FILTERS = {
    "amount": lambda amount, resource: cores(amount) if resource == CPU else size(amount),
    "cores": cores,
    "duration": format_duration,
    "iso": format_time,
    "number": "{:,}".format,
    "relative": relative,
    "share": lambda part, whole: round(100 * min(part / whole, 1), 1) if whole else 0,
    "size": size,
    "tone": tone,
}
