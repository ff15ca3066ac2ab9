"""What the columns of a file mean: a row for each sample, or as Grafana exports a graph, a column for each series."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ebbtide.common.errors import BadInput
from ebbtide.common.spelling import suggestion
from ebbtide.recommender.amounts import CPU, MEMORY, RESOURCES

TIME = "timestamp"
NAMES = ("pod", "container", "namespace", "workload")
AMOUNTS = (CPU, MEMORY, "cpu_request", "memory_request", "cpu_limit", "memory_limit")
ROLES = (TIME, *NAMES, *AMOUNTS)
_ALSO_CALLED = {TIME: ("time", "date", "datetime"), "pod": ("pod_name",), "container": ("container_name",)}
#: Stands for the pod in a file that names none.
NO_POD = "pod"
_LABEL = re.compile(r'(\w+)="([^"]*)"')
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_LONGEST_NAME = 2000

#: The cells of a sample, in the order of `ROLES`.
Record = Sequence[str]


@dataclass(frozen=True)
class Hints:
    """What the user has said about the files."""

    #: The name of a column, by its role.
    columns: Mapping[str, str] = field(default_factory=dict)
    legend: str | None = None
    container: str | None = None
    #: The suffix of a bare number, by resource.
    units: Mapping[str, str] = field(default_factory=dict)
    day_first: bool | None = None


@dataclass(frozen=True)
class Layout:
    time: int
    #: The cells that a row must have, as a spreadsheet may drop empty ones at the end, and those that it may have.
    fewest: int
    most: int
    #: Is given a row with the most cells.
    records: Callable[[list[str]], Iterator[Record]]
    roles: Collection[str] = ()


def label(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip("\ufeff").strip().lower())


def is_header(cells: Sequence[str], hints: Hints) -> bool:
    return len(cells) > 1 and _place(TIME, list(map(label, cells)), hints) is not None


def layout_of(header: Sequence[str], resource: str | None, hints: Hints) -> Layout:
    """`resource` is that of all the file's values, if the user has said so."""
    labels = list(map(label, header))
    if twice := [role for role in ROLES if labels.count(role) > 1]:
        raise BadInput(f"the column {twice[0]} occurs twice")
    places = {role: place for role in ROLES if (place := _place(role, labels, hints)) is not None}
    for role in hints.columns.keys() - places.keys() - (set(RESOURCES) - {resource} if resource else set()):
        raise BadInput(f"--column: there is no column {hints.columns[role]}{suggestion(hints.columns[role], header)}")
    if places.keys() == {TIME}:
        return _by_series(header, places[TIME], resource, hints)
    values = [place for place, name in enumerate(labels) if name.startswith("value")]
    if resource and resource not in places and len(values) == 1:
        places[resource] = values[0]
    if places.keys().isdisjoint(RESOURCES):
        example = header[values[0]] if values else "NAME"
        raise BadInput(f"it lacks cpu and memory; say which column has which, as with --column 'cpu={example[:80]}'")
    if "container" not in places and not hints.container:
        raise BadInput("it lacks container; give --column container=NAME, or --container for all rows")
    return _by_sample(places, len(header), hints)


def _place(role: str, labels: Sequence[str], hints: Hints) -> int | None:
    wanted = [label(hints.columns[role])] if role in hints.columns else [role, *_ALSO_CALLED.get(role, ())]
    return next((labels.index(name) for name in wanted if name in labels), None)


def _by_sample(places: Mapping[str, int], width: int, hints: Hints) -> Layout:
    fixed = {"pod": NO_POD, "container": hints.container or ""}
    sources = [(places.get(role), fixed.get(role, "")) for role in ROLES]

    def records(row: list[str]) -> Iterator[Record]:
        yield [other if place is None else row[place] for place, other in sources]

    fewest = 1 + max(places.get(role, 0) for role in (TIME, "pod", "container"))
    return Layout(places[TIME], fewest, width, records, places.keys())


def _by_series(header: Sequence[str], time: int, resource: str | None, hints: Hints) -> Layout:
    if resource is None:
        raise BadInput(
            "it lacks pod, container, cpu and memory. If each column is a series, give the file as --cpu-samples or "
            "--memory-samples. Otherwise name the columns, as with --column cpu=NAME"
        )
    series = {place: _names_in(name, hints) for place, name in enumerate(header) if place != time and name.strip()}

    def records(row: list[str]) -> Iterator[Record]:
        for place in (place for place in series if row[place]):
            yield [row[time], *series[place], *(row[place] if each == resource else "" for each in AMOUNTS)]

    return Layout(time, time + 1, len(header), records)


def _names_in(series: str, hints: Hints) -> list[str]:
    """In the order of `NAMES`."""
    series = series.strip()[:_LONGEST_NAME]
    if hints.legend:
        found = _by_legend(series, hints.legend)
    elif labels := dict(_LABEL.findall(series)):
        found = labels
    elif "/" in series and series.count("/") < 3:
        from_last = ("container", "pod", "namespace")[bool(hints.container) and series.count("/") == 1 :]
        found = dict(zip(from_last, reversed(series.split("/")), strict=False))
    elif hints.container:
        found = {"pod": series}
    else:
        remedy = "give --legend as in Grafana, such as '{{container}}', or --container if the columns are pods"
        raise BadInput(f"the column {series[:80]!r} does not say which container it is; {remedy}")
    spelt_otherwise = {role: found[name] for role, names in _ALSO_CALLED.items() for name in names if name in found}
    given = {"pod": NO_POD, "container": hints.container or ""} | spelt_otherwise | found
    return [given.get(name, "").strip() for name in NAMES]


def _by_legend(series: str, legend: str) -> dict[str, str]:
    texts, labels = (parts := _PLACEHOLDER.split(legend))[::2], parts[1::2]
    if not 0 < len(labels) <= len(NAMES):
        raise BadInput("--legend: write it as in Grafana, such as '{{pod}} - {{container}}', with up to four labels")
    for name in set(labels).difference(NAMES, *_ALSO_CALLED.values()):
        if meant := suggestion(name, NAMES):
            raise BadInput(f"--legend: {name[:80]} is not one of {', '.join(NAMES)}{meant}")
    # Atomic groups take the first place at which the next text fits, so no name can make this slow.
    groups = "".join(f"(?>([\\w.:-]*?){re.escape(text)})" for text in texts[1:-1])
    if not (match := re.fullmatch(f"{re.escape(texts[0])}{groups}([\\w.:-]*?){re.escape(texts[-1])}", series)):
        raise BadInput(f"the column {series[:80]!r} does not fit --legend")
    return dict(zip(labels, match.groups(), strict=True))
