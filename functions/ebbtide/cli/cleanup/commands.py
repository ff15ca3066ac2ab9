"""One sweep, now, with the user's own credentials and no queue."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from pydantic.alias_generators import to_camel

from ebbtide.cli import options
from ebbtide.cli.cleanup.report import Report
from ebbtide.common.documents import located, read_file
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.cleanup import ceiling
from ebbtide.controllers.cleanup.facts import Facts
from ebbtide.controllers.cleanup.janitor import read_rules
from ebbtide.controllers.cleanup.prepare import prepare
from ebbtide.controllers.cleanup.reaper import Reaper
from ebbtide.controllers.cleanup.rule import Rule
from ebbtide.controllers.cleanup.walk import Walk
from ebbtide.kube import kubeconfig
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import CLUSTER_ROLE
from ebbtide.kube.objects import compact, dig
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import narrowing
from ebbtide.resources.cleanup.janitor import Janitor
from ebbtide.resources.cleanup.schema import MAX_PAGE_SIZE, CleanupSpec, Progress
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime.apply import Applier


def _janitor_option(flag: str, metavar: str, text: str, **more: Any) -> options.Decorator:
    return click.option(flag, metavar=metavar, help=f"With --janitor: {text}", **more)


@click.group()
def gc() -> None:
    """Delete what a cleanup policy describes."""


@gc.command()
@click.argument("files", nargs=-1, metavar="[POLICY.yaml]...", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="List each object with the reason, and change nothing.")
@click.option("--page-size", type=click.IntRange(1, MAX_PAGE_SIZE), help="In place of the policy's pageSize.")
@click.option("--max-deletes", type=click.IntRange(0), help="In place of the policy's maxDeletes.")
@click.option("--janitor", is_flag=True, help="Obey kube-janitor's annotations and rules, in place of a policy.")
@_janitor_option("--rules-file", "FILE", "its rules.", envvar="RULES_FILE")
@_janitor_option("--include-resources", "A,B", "plural names. [default: all]", envvar="INCLUDE_RESOURCES")
@_janitor_option("--exclude-resources", "A,B", "[default: events,controllerrevisions]", envvar="EXCLUDE_RESOURCES")
@_janitor_option("--include-namespaces", "A,B", "[default: all]", envvar="INCLUDE_NAMESPACES")
@_janitor_option("--exclude-namespaces", "A,B", "[default: kube-system]", envvar="EXCLUDE_NAMESPACES")
@_janitor_option("--delete-notification", "SECONDS", "send an Event this long before a deletion.")
@_janitor_option("--wait-after-delete", "SECONDS", "pause after each deletion.")
@_janitor_option("--deployment-time-annotation", "KEY", "count a TTL from the time in this annotation.")
@click.option("--once", is_flag=True, hidden=True)  # This and the next two are kube-janitor's.
@click.option("--interval", hidden=True)
@click.option("-d", "--debug", is_flag=True, hidden=True, expose_value=False)
@options.output
@options.with_settings(*options.CLUSTER, "log_level", log_level="error")
def run(
    settings: ClusterSettings,
    files: tuple[Path, ...],
    dry_run: bool,
    page_size: int | None,
    max_deletes: int | None,
    janitor: bool,
    once: bool,
    interval: str | None,
    output: str,
    **janitor_options: str | None,
) -> None:
    """Sweep once with each CleanupPolicy in the files. If any is invalid, none runs."""
    if interval and not once:
        raise click.UsageError("this sweeps once; for an interval, apply a CleanupPolicy with spec.janitor")
    _check_usage(files, janitor, janitor_options)
    specs = (
        [("--janitor", _janitor_spec(**janitor_options))] if janitor else [p for file in files for p in _policies(file)]
    )
    overrides = compact(page_size=page_size, max_deletes=max_deletes, dry_run=dry_run or None)
    kube, sweeps = kubeconfig.connect(settings), []
    for where, written in specs:
        with located(where):
            sweeps.append((spec := written.model_copy(update=overrides), _prepared(kube, spec)))
    with Report(output, dry_run=all(spec.dry_run for spec, _ in sweeps)) as report:
        for spec, rule in sweeps:
            sweep(kube, spec, rule, report)
    if problems := report.total().problems:
        raise EbbtideError("\n".join(problems))


def _prepared(kube: Kube, spec: CleanupSpec) -> Rule:
    rule = prepare(kube, spec, Facts(kube))
    try:
        for scope in [scope for scope in rule.scopes if scope.labels or scope.fields][:1]:
            replace(scope, page_size=1).page(kube, "", cached=True)  # Only the API server can judge a selector.
    except ApiError as error:
        if error.code == 400:
            raise BadInput(f"spec.target: a selector is not valid: {error}") from None
    return rule


def sweep(kube: Kube, spec: CleanupSpec, rule: Rule, report: Report) -> None:
    progress: Progress | None = Progress(counting=True)
    while progress:
        report.follow(progress.tally, anew=not progress.counting)
        reaper = Reaper(Applier(kube), spec, rule, Facts(kube), progress, report.tell)
        walk = Walk(kube, reaper, progress, report.show_progress)
        while not progress.done:
            if (pause := walk.advance(pages=1, seconds=float("inf"))) and not progress.done:
                time.sleep(pause)
        progress = ceiling.after_count(progress, spec.max_deletes)


def _check_usage(files: tuple[Path, ...], janitor: bool, janitor_options: dict[str, str | None]) -> None:
    if bool(files) == janitor:
        raise click.UsageError("give either policy files or --janitor")
    source = click.get_current_context().get_parameter_source
    typed = [name for name in janitor_options if source(name) == click.core.ParameterSource.COMMANDLINE]
    if typed and not janitor:
        raise click.UsageError(f"{options.flag(typed[0])} applies only with --janitor")
    if janitor and (
        empty := [name for name in ("INCLUDE_RESOURCES", "INCLUDE_NAMESPACES") if os.environ.get(name) == ""]
    ):
        raise click.UsageError(f"{empty[0]} is empty; unset it to include all")


def _policies(file: Path) -> list[tuple[str, CleanupSpec]]:
    found = []
    for where, document in read_file(file):
        for item in (dig(document, "items") or ()) if dig(document, "kind") == "List" else [document]:
            type_ = dig(item, "apiVersion"), dig(item, "kind")
            if type_ == (CLEANUP_POLICY.api_version, CLEANUP_POLICY.name):
                with located(where):
                    found.append((where, _spec_of(item)))
            elif type_ != (CLUSTER_ROLE.api_version, CLUSTER_ROLE.name):  # A policy's rights often lie beside it.
                raise BadInput(f"{where}: expected apiVersion {CLEANUP_POLICY.api_version} and kind CleanupPolicy")
    if not found:
        raise BadInput(f"{file}: holds no CleanupPolicy")
    return found


def _spec_of(policy: dict[str, Any]) -> CleanupSpec:
    if stray := policy.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise BadInput(f"{min(map(str, stray))}: unknown field; does it belong under spec?")
    spec = CleanupSpec.of(policy | {"spec": policy.get("spec") or {}})
    narrowing.check_new(policy["spec"], narrowing.CLEANUP)
    return spec


def _janitor_spec(rules_file: str | None, **given: str | None) -> CleanupSpec:
    for name in ("delete_notification", "wait_after_delete"):
        given[name] = f"{text}s" if (text := given[name]) and text.isdecimal() else text
    rules = read_rules(read_file(Path(rules_file)), rules_file) if rules_file else []
    values = {to_camel(name): value for name, value in given.items() if value is not None}
    return CleanupSpec(janitor=Janitor.read(values | {"rules": rules}, ""))
