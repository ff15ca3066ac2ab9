"""One pass, now, with the user's own credentials and no queue."""

import os
from pathlib import Path
from typing import Any

import click

from ebbtide.cli import options
from ebbtide.cli.cleanup.report import Report
from ebbtide.cli.cleanup.specs import janitor_spec, read_policies
from ebbtide.common.documents import located
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.cleanup.report import LocalPass
from ebbtide.kube import kubeconfig
from ebbtide.kube.objects import compact
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources.cleanup.schema import MAX_PAGE_SIZE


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
    """Make one pass with each CleanupPolicy in the files. If any is invalid, none runs."""
    if interval and not once:
        raise click.UsageError("this makes one pass; for an interval, apply a CleanupPolicy with spec.janitor")
    _check_usage(files, janitor, janitor_options)
    if janitor:
        specs = [("--janitor", janitor_spec(**janitor_options))]
    else:
        specs = [found for file in files for found in read_policies(file)]
    overrides = compact(page_size=page_size, max_deletes=max_deletes, dry_run=dry_run or None)
    kube, passes = kubeconfig.connect(settings), []
    for where, spec in specs:
        with located(where):
            passes.append(LocalPass(kube, spec.model_copy(update=overrides)))
    with Report(output, dry_run=all(each.spec.dry_run for each in passes)) as report:
        for each in passes:
            each.run(report)
    if problems := report.total().problems:
        raise EbbtideError("\n".join(problems))


def _check_usage(files: tuple[Path, ...], janitor: bool, janitor_options: dict[str, str | None]) -> None:
    if bool(files) == janitor:
        raise click.UsageError("give either policy files or --janitor")
    source = click.get_current_context().get_parameter_source
    typed = [name for name in janitor_options if source(name) == click.core.ParameterSource.COMMANDLINE]
    if typed and not janitor:
        raise click.UsageError(f"{options.flag(typed[0])} applies only with --janitor")
    empty = [name for name in ("INCLUDE_RESOURCES", "INCLUDE_NAMESPACES") if os.environ.get(name) == ""]
    if janitor and empty:
        raise click.UsageError(f"{empty[0]} is empty; unset it to include all")
