"""Times and amounts as spreadsheets write them."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property

from ebbtide.common.errors import BadInput
from ebbtide.common.quantities import parse_quantity
from ebbtide.recommender.amounts import CPU, MEMORY, MOST, PER_UNIT, from_quantity

_NOTHING = {"", "-", "n/a", "#n/a", "na", "null", "none", "undefined"}
_AMOUNT = re.compile(r"([+-]?[0-9.,]+)([eE][+-]?[0-9]+|[a-zA-Z]*)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]*)?")
_EXPONENT = re.compile(r"[eE][+-]?[0-9]+")
_MOST_CORES = 100_000

_NUMBER = re.compile(r"[0-9]{1,19}(?:[.,][0-9]{1,12})?")
_CLOCK = re.compile(
    r"(?:,?\s+|T)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?)\s?([AP]M)?\s?(?:Z|UTC|GMT)?([+-][0-9:]{2,5})?$"
)
_EITHER_WAY = re.compile(r"([0-9]{1,2})[/-]([0-9]{1,2})[/-]([0-9]{4}|[0-9]{2})\b")
_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%a %d %b %Y", "%A %B %d %Y")
#: A spreadsheet's own form of the days from 1970 to 2100.
_SERIALS = (25569, 73051)


def amount(resource: str, cell: str, unit: str = "") -> int | None:
    """Millicores or bytes. None for a cell that is empty. `unit` is the suffix of a bare number."""
    if cell.lower() in _NOTHING:
        return None
    if not (match := _AMOUNT.fullmatch(re.sub(r"[\s'\u2019]", "", cell).replace("\u2212", "-"))):
        raise BadInput(f"{cell[:40]!r} is not a quantity; write it like {'250m or 0.5' if resource == CPU else '64Mi'}")
    number, suffix = match[1], match[2] or unit
    if resource == MEMORY and (spelt := re.fullmatch(r"([kmgt]i)b?|([kmgt]?)b", suffix.lower())):
        suffix = spelt[1].title() if spelt[1] else spelt[2].upper().replace("K", "k")
    if unit and _EXPONENT.fullmatch(suffix):
        raise BadInput(f"{cell[:40]!r} has an exponent, which cannot go with the unit {unit}")
    exact = parse_quantity(quantity := _plain_number(number, resource, suffix) + suffix)
    if exact < 0:
        raise BadInput(f"{cell[:40]!r} is negative")
    if resource == MEMORY and suffix in ("m", "u", "n", "") and 0 < exact < 1000 and exact.denominator > 1:
        raise BadInput(f"{cell[:40]!r} has a fraction of a byte; give it a unit such as Mi, or give --memory-unit")
    if exact > (_MOST_CORES if resource == CPU else MOST / PER_UNIT[resource]):
        raise BadInput(f"{cell[:40]!r} is more than any container has; check its unit")
    return from_quantity(resource, quantity)


def check_bare(resource: str, column: str, amounts: Collection[int]) -> None:
    """Of the numbers that a column has without a unit. Together they tell if they were not meant as cores or bytes."""
    most = max(amounts, default=0)
    if resource == MEMORY and 0 < most < 8 * 2**20:
        raise BadInput(f"{column} is at most {most} bytes; state its unit, such as --memory-unit Mi or --memory-unit B")
    if resource == CPU and most > 8000:
        raise BadInput(f"{column} is up to {most // 1000} cores; state its unit with --cpu-unit m or --cpu-unit cores")


def check_points(column: str, numbers: Collection[str]) -> None:
    """Beside whole numbers alone, the point in 1.990 may separate thousands. That would hide the very peak."""
    pointed = [each for each in numbers if "." in each]
    if 0 < len(pointed) < len(numbers) and all(map(_GROUPED.fullmatch, pointed)):
        raise BadInput(f"{column} has {min(pointed)}, which is ambiguous; save it with no separator of thousands")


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

    def __init__(self, cells: Iterable[str], day_first: bool | None) -> None:
        """`cells` are gone through only if a time needs that."""
        self._unread, self._given_day_first = cells, day_first

    @cached_property
    def _cells(self) -> set[str]:
        return set(self._unread)

    @cached_property
    def _are_serials(self) -> bool:
        numbers = (float(cell.replace(",", ".")) for cell in self._cells if _NUMBER.fullmatch(cell))
        return all(_SERIALS[0] <= number < _SERIALS[1] for number in numbers)

    @cached_property
    def _day_first(self) -> bool | None:
        if self._given_day_first is not None:
            return self._given_day_first
        pairs = [match for cell in self._cells if (match := _EITHER_WAY.match(cell))]
        shown = {first for pair in pairs for first, part in ((True, pair[1]), (False, pair[2])) if int(part) > 12}
        return shown.pop() if len(shown) == 1 else None

    def read(self, cell: str) -> float:
        if _NUMBER.fullmatch(cell):
            return self._number(float(cell.replace(",", ".")))
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            moment = self._spelt(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _number(self, number: float) -> float:
        if _SERIALS[0] <= number < _SERIALS[1] and self._are_serials:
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
