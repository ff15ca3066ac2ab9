"""Times and amounts as spreadsheets write them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.recommender.amounts import CPU, MEMORY, MOST, PER_UNIT, from_quantity

_NOTHING = {"", "-", "n/a", "#n/a", "na", "null", "none"}
_AMOUNT = re.compile(r"([+-]?[0-9.,]+)([eE][+-]?[0-9]+|[a-zA-Z]*)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]*)?")
_MOST_CORES = 100_000

_NUMBER = re.compile(r"[0-9]{1,19}(?:[.,][0-9]{1,12})?")
_CLOCK = re.compile(
    r"(?:,?\s+|T)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?)\s?([AP]M)?\s?(?:Z|UTC|GMT)?([+-][0-9:]{2,5})?$"
)
_EITHER_WAY = re.compile(r"([0-9]{1,2})[/-]([0-9]{1,2})[/-]([0-9]{4}|[0-9]{2})\b")
_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %d %b %Y", "%A %B %d %Y")
#: A spreadsheet's own form of the days from 1970 to 2100.
_SERIALS = (25569, 73051)


def amount(resource: str, cell: str) -> int | None:
    """Millicores or bytes. None for a cell that is empty."""
    if cell.lower() in _NOTHING:
        return None
    if not (match := _AMOUNT.fullmatch(re.sub(r"[\s'\u2019]", "", cell).replace("\u2212", "-"))):
        raise BadInput(f"{cell[:40]!r} is not a quantity; write it like {'250m or 0.5' if resource == CPU else '64Mi'}")
    number, suffix = match.groups()
    if resource == MEMORY and (unit := re.fullmatch(r"([kmgt]i)b?|([kmgt]?)b", suffix.lower())):
        suffix = unit[1].title() if unit[1] else unit[2].upper().replace("K", "k")
    exact = parse_quantity(quantity := _plain_number(number, resource, suffix) + suffix)
    if exact < 0:
        raise BadInput(f"{cell[:40]!r} is negative")
    if resource == MEMORY and suffix in ("m", "u", "n", "") and 0 < exact < 1000 and exact.denominator > 1:
        raise BadInput(f"{cell[:40]!r} has a fraction of a byte; give it a unit such as Mi")
    if exact > (_MOST_CORES if resource == CPU else MOST / PER_UNIT[resource]):
        raise BadInput(f"{cell[:40]!r} is more than any container has; check its unit")
    return from_quantity(resource, quantity)


def _plain_number(number: str, resource: str, suffix: str) -> str:
    if grouped := _GROUPED.fullmatch(number):
        if len(re.findall("[.,]", number)) > 1 or (resource == MEMORY and not suffix):
            number = number.replace(grouped[1], "")
        elif grouped[1] == "," and suffix and suffix[0] not in "eE":
            whole, part = number.replace(",", ""), number.replace(",", ".")
            raise BadInput(f"{number}{suffix} is ambiguous; write {whole}{suffix} or {part}{suffix}")
    return number.replace(",", ".")


class Times:
    """Reads the times of one file, as only all of them together tell how each is meant. With no zone, they are UTC."""

    def __init__(self, cells: Collection[str], day_first: bool | None) -> None:
        numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
        self._are_serials = all(_SERIALS[0] <= number < _SERIALS[1] for number in numbers)
        pairs = [match for cell in cells if (match := _EITHER_WAY.match(cell))]
        shown = {first for pair in pairs for first, part in ((True, pair[1]), (False, pair[2])) if int(part) > 12}
        self._day_first = shown.pop() if day_first is None and len(shown) == 1 else day_first

    def read(self, cell: str) -> float:
        if _NUMBER.fullmatch(cell):
            return self._number(float(cell.replace(",", ".")))
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = self._spelt(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _number(self, number: float) -> float:
        if self._are_serials:
            return round((number - _SERIALS[0]) * 86400)
        # Since 1970: in milli-, micro- or nanoseconds if that makes it a time from 2001 on.
        return next((number / unit for unit in (1e9, 1e6, 1e3) if number >= 1e9 * unit), number)

    def _spelt(self, cell: str) -> datetime:
        clock = _CLOCK.search(text := cell[:80].upper())
        date = text[: clock.start()] if clock else text
        hour, rest, half, zone = clock.groups("") if clock else ("0", ":00", "", "")
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        for form in self._forms(date):
            with suppress(ValueError):
                day = datetime.strptime(re.sub(r"[\s,./-]+", " ", date).strip(), form).replace(tzinfo=UTC).date()
                return datetime.fromisoformat(f"{day}T{hours:02}{rest}{zone}")
        raise BadInput(f"{cell[:40]!r} is not a time; write it like 2026-01-31T14:05:00Z")

    def _forms(self, date: str) -> tuple[str, ...]:
        if re.match(r"[0-9]{1,2}\.", date):
            return "%d %m %Y", "%d %m %y", *_DATES
        if not (pair := _EITHER_WAY.match(date)):
            return _DATES
        if self._day_first is None and int(pair[1]) != int(pair[2]):
            raise BadInput(f"{date!r} is ambiguous; give --day-first or --month-first")
        return ("%d %m %Y", "%d %m %y") if self._day_first else ("%m %d %Y", "%m %d %y")
