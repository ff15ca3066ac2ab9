"""Reads a CSV file of samples."""

import csv
import io
import itertools
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ebbtide.cli.recommend import cells
from ebbtide.common.documents import MAX_FILE_BYTES
from ebbtide.common.errors import BadInput, TooLarge
from ebbtide.recommender.amounts import CPU, MEMORY

_NEEDED = ("timestamp", "pod", "container", CPU, MEMORY)
_COLUMNS = (*_NEEDED, "cpu_request", "memory_request")
#: Of several in a header, the first wins: a comma is the most likely to be part of a name.
_SEPARATORS = "\t;|,"
_LINES_ABOVE_HEADER = 50
_LONGEST_LINE = 2**20
_PROBLEMS_KEPT = 1000
# A time with no zone may be a local one, and so up to 14 hours ahead.
_AHEAD = 86400
_NAME = re.compile(r"[^\W_]([\w.:/-]{0,251}[^\W_])?", re.ASCII)
#: What a spreadsheet saves for a formula that failed, or a column that is too narrow.
_FAILED_CELL = re.compile(r"#{3,}|#N/?[A-Z]|#\S+[!?]")


class Row(NamedTuple):
    at: float
    pod: str
    container: str
    cpu: int | None
    memory: int | None
    cpu_request: int | None
    memory_request: int | None


@dataclass
class Samples:
    #: In order of time.
    rows: list[Row] = field(default_factory=list)
    #: Those of the first rows that were left out.
    problems: list[str] = field(default_factory=list)
    left_out: int = 0


def read(path: Path, now: float, *, day_first: bool | None = None) -> Samples:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"{path}: larger than {MAX_FILE_BYTES >> 20} MiB; give each workload a file of its own")
    times = cells.Times({record[0] for _, record in _records(path, data) if record}, day_first)
    read_time, read_amount, samples = lru_cache(4096)(times.read), lru_cache(4096)(cells.amount), Samples()
    for line, record in _records(path, data):
        try:
            samples.rows.append(_row(record, read_time, read_amount, now))
        except BadInput as error:
            samples.left_out += 1
            if samples.left_out <= _PROBLEMS_KEPT:
                samples.problems.append(f"{path}: line {line}: {error}")
    samples.rows.sort(key=lambda row: row.at)
    return samples


def _row(
    record: list[str], read_time: Callable[[str], float], read_amount: Callable[[str, str], int | None], now: float
) -> Row:
    if not record:
        raise BadInput("its cells do not match the header's; a number with a comma in it needs quotes")
    stamp, pod, container, *used = record
    if (at := read_time(stamp)) > now + _AHEAD or at < 0:
        raise BadInput(f"{stamp[:40]!r} is {'before 1970' if at < 0 else 'in the future'}")
    for column, name in (("pod", pod), ("container", container)):
        if not _NAME.fullmatch(name):
            raise BadInput(f"{name[:40]!r} is not the name of a {column}")
    # Kubernetes has names in lower case only, so a capital is a spreadsheet's doing.
    names = sys.intern(pod.lower()), sys.intern(container.lower())
    return Row(at, *names, *map(read_amount, (CPU, MEMORY, CPU, MEMORY), used))


def _records(path: Path, data: bytes) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells in the order of `_COLUMNS`: none, if they do not fit the header."""
    lines = _lines(path, data)
    above, separator, header = _header(path, lines)
    places = [header.index(column) if column in header else None for column in _COLUMNS]
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), above + 1
    # A spreadsheet may drop the empty cells at a row's end, but not one of the first three.
    least = 1 + max(header.index(column) for column in _NEEDED[:3])
    try:
        for raw in reader:
            row = [cell.strip() for cell in raw]
            record = [row[place] if place is not None and place < len(row) else "" for place in places]
            if any(record) and not _is_comment(row) and _label(record[0]) != "timestamp":
                yield line, record if len(row) >= least and not any(row[len(header) :]) else []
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


def _header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    missing = list(_NEEDED)
    for number, line in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), 1):
        separator = _separator(start := line[:65536])
        header = list(map(_label, next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])))
        missing = min(missing, [column for column in _NEEDED if column not in header], key=len)
        if not missing:
            if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                raise BadInput(f"{path}: line {number}: the column {twice[0]} occurs twice")
            return number, separator, header
    raise BadInput(
        f"{path}: the header must name the columns {', '.join(_NEEDED)}, "
        f"with quotes around any name that has a separator in it; it lacks {', '.join(missing)}"
    )


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:  # What is in quotes separates nothing, and the sniffer can take minutes over many quotes.
        return sniffer.sniff(re.sub(r'"[^"]*"|["\']', "", line), _SEPARATORS).delimiter
    except csv.Error:
        return ","


def _label(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip("\ufeff").strip().lower())
