"""Advice from files of samples, and the options that say how to read them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from ebbtide.cli.output import plain, warn
from ebbtide.cli.recommend import samples as reading
from ebbtide.cli.recommend import sources, targets
from ebbtide.cli.recommend.advice import Workload
from ebbtide.cli.recommend.layouts import ROLES, Hints, label
from ebbtide.cli.recommend.samples import Row
from ebbtide.cli.recommend.sources import Whose
from ebbtide.common.errors import BadInput
from ebbtide.common.spelling import suggestion
from ebbtide.controllers.sizing import SizingSettings
from ebbtide.recommender.amounts import CPU, MEMORY

_PROBLEMS_SHOWN = 10
_INJECTED = "samples do not tell which containers a webhook injects; remove those, or give --manifest"
_FILE: dict[str, Any] = {
    "type": click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    "multiple": True,
}
_OPTIONS = (
    click.option("--samples", **_FILE, help="Needs no cluster: a CSV file with times, containers, and CPU or memory."),
    click.option("--cpu-samples", **_FILE, help="The same for a file whose values are all CPU, as Grafana exports it."),
    click.option("--memory-samples", **_FILE, help="The same for memory."),
    click.option("--column", multiple=True, metavar="ROLE=NAME", help="Which column has what, such as 'cpu=Value #A'."),
    click.option(
        "--legend", metavar="FORMAT", help="How columns of series are named, such as '{{pod}} {{container}}'."
    ),
    click.option("--container", metavar="NAME", help="The container, for a file that does not say."),
    click.option("--cpu-unit", type=click.Choice(["cores", "m"]), help="That of the file's bare numbers."),
    click.option("--memory-unit", type=click.Choice(["B", "Ki", "Mi", "Gi", "kB", "MB", "GB"]), help="The same."),
    click.option("--day-first/--month-first", default=None, help="How the file means a date such as 01/02/2026."),
    click.option("--skip-bad-rows", is_flag=True, help="Name the file's bad rows, and go on without them."),
    click.option("--no-limits", is_flag=True, help="With --patch for a file: the containers have no limits."),
)


def options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Files:
    """The values of those options."""

    samples: Sequence[Path]
    cpu_samples: Sequence[Path]
    memory_samples: Sequence[Path]
    column: Sequence[str]
    legend: str | None
    container: str | None
    cpu_unit: str | None
    memory_unit: str | None
    day_first: bool | None
    skip_bad_rows: bool
    no_limits: bool

    def __bool__(self) -> bool:
        return bool(self.samples or self.cpu_samples or self.memory_samples)

    def advice(self, settings: SizingSettings, argument: str | None, namespace: str | None) -> list[Workload]:
        """Each has a target if its limits are known."""
        (kind, name), (all_rows, roles), found = targets.parse(argument or ""), self._rows(), []
        for whose, rows in _chosen(sources.by_workload(all_rows), Whose(namespace or "", name, kind)).items():
            workload = replace(sources.from_rows(rows, settings), namespace=whose.namespace, name=whose.name)
            limits = {f"{resource}_limit" for each in workload.containers for resource in each.target}
            if whose.name and (self.no_limits or limits <= roles):
                workload.target = targets.from_samples(rows, whose.namespace, whose.name, kind)
                workload.cautions = [_INJECTED] * (len(workload.containers) > 1)
            found += [workload] if workload.containers else []
        if not found:
            raise BadInput("there are no samples; rows with no container, or the container POD, do not count")
        return found

    def _rows(self) -> tuple[list[Row], set[str]]:
        """With the roles of the files' columns."""
        rows, roles, hints = [], set[str](), self._hints()
        for resource, paths in ((None, self.samples), (CPU, self.cpu_samples), (MEMORY, self.memory_samples)):
            for path in paths:
                read = reading.read(path, time.time(), hints, resource)
                for problem in read.problems[:_PROBLEMS_SHOWN]:
                    click.echo(plain(problem), err=True)
                if count := read.left_out:
                    summary = f"{count} of {count + len(read.rows)} rows cannot be used"
                    if not self.skip_bad_rows:
                        raise BadInput(f"{summary}; correct them, or give --skip-bad-rows")
                    warn(summary)
                rows += read.rows
                roles.update(read.roles)
        return sorted(rows, key=lambda row: row.at), roles

    def _hints(self) -> Hints:
        columns = {}
        for typed, _, name in (each.partition("=") for each in self.column):
            role = {"time": "timestamp"}.get(label(typed), label(typed))
            if role not in ROLES or not name:
                raise BadInput(f"--column: write ROLE=NAME, with one of {', '.join(ROLES)}{suggestion(role, ROLES)}")
            columns[role] = name
        given = {CPU: self.cpu_unit, MEMORY: self.memory_unit}
        units = {resource: "" if unit in ("cores", "B") else unit for resource, unit in given.items() if unit}
        return Hints(columns, self.legend, self.container, units, self.day_first)


def _chosen(groups: dict[Whose, list[Row]], wanted: Whose) -> dict[Whose, list[Row]]:
    """Samples that do not say whose they are, are taken for those of the workload and the namespace that were named."""
    for what, part in (("namespace", attrgetter("namespace")), ("workload", attrgetter("name"))):
        if (name := part(wanted)) and (known := set(map(part, groups))) - {""}:
            if name not in known:
                raise BadInput(f"there are no samples of the {what} {name}{suggestion(name, known)}")
            groups = {whose: rows for whose, rows in groups.items() if part(whose) == name}
    if wanted.kind and wanted.kind in {whose.kind for whose in groups}:
        groups = {whose: rows for whose, rows in groups.items() if whose.kind == wanted.kind}
    return {
        Whose(whose.namespace or wanted.namespace, whose.name or wanted.name, whose.kind): rows
        for whose, rows in groups.items()
    }
