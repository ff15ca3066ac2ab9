"""Reads a CSV file of samples."""

import csv
import io
import itertools
import json
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ebbtide.cli.recommend import cells, layouts
from ebbtide.cli.recommend.layouts import AMOUNTS, NAMES, Hints, Layout, Record
from ebbtide.common.documents import MAX_FILE_BYTES, located
from ebbtide.common.errors import BadInput, TooLarge

#: Of several in a header, the first wins: a comma is the most likely to be part of a name.
_SEPARATORS = "\t;|,"
_LINES_ABOVE_HEADER = 50
_LONGEST_LINE = 2**20
_MOST_LINES = _MOST_SAMPLES = 2_000_000
#: Past this many bad rows, reading goes on only while most rows are sound.
_PROBLEMS_KEPT = 1000
# A time with no zone may be a local one, and so up to 14 hours ahead.
_AHEAD = 86400
_NAME = re.compile(r"[^\W_]([\w.:/-]{0,251}[^\W_])?", re.ASCII)
#: What a spreadsheet saves for a formula that failed, or a column that is too narrow.
_FAILED_CELL = re.compile(r"#{3,}|#N/?[A-Z]|#\S+[!?]")
#: cAdvisor's names for a pod's sandbox, and for the sum of its containers.
_NO_CONTAINER = ("POD", "")


class Row(NamedTuple):
    at: float
    pod: str
    container: str
    cpu: int | None = None
    memory: int | None = None
    cpu_request: int | None = None
    memory_request: int | None = None
    cpu_limit: int | None = None
    memory_limit: int | None = None
    namespace: str = ""
    workload: str = ""


@dataclass
class Samples:
    #: In order of time.
    rows: list[Row] = field(default_factory=list)
    #: Those of the first rows that were left out.
    problems: list[str] = field(default_factory=list)
    left_out: int = 0
    roles: Collection[str] = field(default=(), compare=False)


def read(path: Path, now: float, hints: Hints | None = None, resource: str | None = None) -> Samples:
    """`resource` is that of all its values, for a file that does not say."""
    hints, data, samples = hints or Hints(), _content(path), Samples()
    times = cells.Times((record[0] for _, record in _records(path, data, resource, hints) if record), hints.day_first)
    samples.roles = _header(path, _lines(path, data), resource, hints)[-1].roles
    reader = _RowReader(times, hints, now)
    for line, record in _records(path, data, resource, hints):
        try:
            samples.rows += reader.rows(record)
        except BadInput as error:
            samples.left_out += 1
            if samples.left_out <= _PROBLEMS_KEPT:
                samples.problems.append(f"{path}: line {line}: {error}")
            elif samples.left_out > len(samples.rows):
                raise BadInput(f"{samples.problems[0]}; and most of the rows up to line {line} are bad too") from None
        if len(samples.rows) > _MOST_SAMPLES:
            raise TooLarge(f"{path}: more than {_MOST_SAMPLES:,} samples; give each workload a file of its own")
    with located(str(path)):
        reader.check_units()
    samples.rows.sort(key=lambda row: row.at)
    return samples


def _content(path: Path) -> bytes:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB; give each workload a file of its own")
    if max(data.count(b"\n"), data.count(b"\r")) > _MOST_LINES:
        raise TooLarge(f"{path}: more than {_MOST_LINES:,} lines; give each workload a file of its own")
    return data


class _RowReader:
    def __init__(self, times: cells.Times, hints: Hints, now: float) -> None:
        self._units, self._now = hints.units, now
        self._time, self._amount = lru_cache(4096)(times.read), lru_cache(4096)(self._read_amount)
        #: By column, the amounts that had no unit.
        self._bare: dict[str, set[int]] = {column: set() for column in AMOUNTS}
        #: By column, the numbers whose unit is from a flag.
        self._stated: dict[str, set[str]] = {column: set() for column in AMOUNTS}

    def rows(self, record: Record) -> list[Row]:
        if not record:
            raise BadInput("its cells do not match the header's; a number with a comma in it needs quotes")
        stamp, names, amounts = record[0], record[1 : len(NAMES) + 1], record[len(NAMES) + 1 :]
        if (at := self._time(stamp)) > self._now + _AHEAD or at < 0:
            raise BadInput(f"{stamp[:40]!r} is {'before 1970' if at < 0 else 'in the future'}")
        if names[1] in _NO_CONTAINER:
            return []
        for column, name in zip(NAMES, names, strict=True):
            if (name or column == "pod") and not _NAME.fullmatch(name):
                raise BadInput(f"{name[:40]!r} is not the name of a {column}")
        # Kubernetes has names in lower case only, so a capital is a spreadsheet's doing.
        pod, container, namespace, workload = (sys.intern(name.lower()) for name in names)
        figures = dict(zip(AMOUNTS, map(self._amount, AMOUNTS, amounts), strict=True))
        return [Row(at, pod, container, **figures, namespace=namespace, workload=workload)]

    def check_units(self) -> None:
        for column, amounts in self._bare.items():
            cells.check_bare(column.partition("_")[0], column, amounts)
            cells.check_points(column, self._stated[column])

    def _read_amount(self, column: str, cell: str) -> int | None:
        resource = column.partition("_")[0]
        amount = cells.amount(resource, cell, self._units.get(resource, ""))
        if amount and cell[-1].isdigit() and resource not in self._units:
            self._bare[column].add(amount)
        elif amount and cell[-1].isdigit() and self._units[resource] not in ("", "Gi", "GB"):
            self._stated[column].add(cell)
        return amount


def _records(path: Path, data: bytes, resource: str | None, hints: Hints) -> Iterator[tuple[int, Record]]:
    """Each after the first line of its row. A row that does not fit the header gives an empty one."""
    lines = _lines(path, data)
    above, separator, header, layout = _header(path, lines, resource, hints)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), above + 1
    try:
        for raw in reader:
            row = [cell.strip() for cell in raw]
            if any(row) and not _is_comment(row):
                padded = row + [""] * (layout.most - len(row))
                if len(row) < layout.fewest or any(row[layout.most :]):
                    yield line, []
                elif padded[layout.time].strip("\ufeff").lower() != header[layout.time].strip("\ufeff ").lower():
                    yield from ((line, record) for record in layout.records(padded) if any(record))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{path}: line {line}: {error}; is a quote left open?") from None


def _lines(path: Path, data: bytes) -> Iterator[str]:
    # Excel's "Unicode Text" is UTF-16. Characters beyond ASCII belong only in columns that we do not read.
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace", newline="")
    for number, line in enumerate(text, 1):
        if "\0" in line:
            raise BadInput(f"{path}: not UTF-8 text; save it as CSV UTF-8")
        if len(line) > _LONGEST_LINE:
            raise TooLarge(f"{path}: line {number}: longer than {_LONGEST_LINE >> 20} MiB")
        yield line


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not (_FAILED_CELL.fullmatch(row[0]) and any(row[1:]))


def _header(path: Path, lines: Iterator[str], resource: str | None, hints: Hints) -> tuple[int, str, list[str], Layout]:
    """A title may pass for a header, so the first line that makes sense as one counts."""
    problems = []
    for number, line in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), 1):
        separator = _separator(line[:65536])
        with suppress(csv.Error):
            header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            try:
                if layouts.is_header(header, hints):
                    return number, separator, header, layouts.layout_of(header, resource, hints)
            except BadInput as error:
                problems.append(f"line {number}: {error}")
    none = (
        "the header must name the columns, with quotes around any name that has a separator in it; "
        "it lacks timestamp or Time, so give --column timestamp=NAME"
    )
    raise BadInput(f"{path}: {problems[-1] if problems else none}")


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:  # What is in quotes separates nothing, and the sniffer can take minutes over many quotes.
        return sniffer.sniff(re.sub(r'"[^"]*"|["\']', "", line), _SEPARATORS).delimiter
    except csv.Error:
        return ","
