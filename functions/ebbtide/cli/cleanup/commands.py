"""One pass, now, with the user's own credentials and no queue."""

import os
import secrets
from typing import Any

import click

from ebbtide.cli import options
from ebbtide.cli.cleanup.report import Report
from ebbtide.cli.cleanup.specs import Policy, applied_policy, janitor_spec, names_a_file, read_policies
from ebbtide.cli.cleanup.undo import history, restore
from ebbtide.common.documents import located
from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.cleanup.report import LocalPass
from ebbtide.kube import kubeconfig
from ebbtide.kube.objects import compact
from ebbtide.resources.cleanup.schema import MAX_PAGE_SIZE, Copies
from ebbtide.runtime.settings import RuntimeSettings


def _janitor_option(flag: str, metavar: str, text: str, **more: Any) -> options.Decorator:
    return click.option(flag, metavar=metavar, help=f"With --janitor: {text}", **more)


@click.group()
def gc() -> None:
    """Delete what a cleanup policy describes, list what was deleted, and bring it back."""


gc.add_command(history)
gc.add_command(restore)


@gc.command()
@click.argument("policies", nargs=-1, metavar="[POLICY.yaml | NAME | -]...")
@click.option("--dry-run", is_flag=True, help="List each object with the reason, and change nothing.")
@click.option("--skipped", type=click.IntRange(0), default=10, help="How many a dry run names for each reason to skip.")
@click.option("--keep-for", metavar="DURATION", help="In place of the policy's copies.keepFor; 0 keeps no copies.")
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
@options.with_settings(*options.CLUSTER, "home_namespace", "log_level", of=RuntimeSettings, log_level="error")
def run(
    settings: RuntimeSettings,
    policies: tuple[str, ...],
    dry_run: bool,
    skipped: int,
    keep_for: str | None,
    page_size: int | None,
    max_deletes: int | None,
    janitor: bool,
    once: bool,
    interval: str | None,
    output: str,
    **janitor_options: str | None,
) -> None:
    """Make one pass with each CleanupPolicy, from a file or the cluster. If any is invalid, none runs."""
    if interval and not once:
        raise click.UsageError("this makes one pass; for an interval, apply a CleanupPolicy with spec.janitor")
    _check_usage(policies, janitor, janitor_options)
    chosen = [Policy("--janitor", "--janitor", janitor_spec(**janitor_options))] if janitor else []
    files = {each: read_policies(each) for each in policies if names_a_file(each)}
    kube, passes = kubeconfig.connect(settings), []
    chosen += [found for each in policies for found in files.get(each) or [applied_policy(kube, each)]]
    overrides = compact(page_size=page_size, max_deletes=max_deletes, dry_run=dry_run or None)
    for where, name, spec in chosen:
        if keep_for is not None:
            with located("--keep-for"):
                overrides["copies"] = Copies.read({"keepFor": keep_for, "budget": spec.copies.budget}, "")
        with located(where):
            passes.append(LocalPass(kube, name, spec.model_copy(update=overrides), settings.home_namespace))
    pass_id = secrets.token_hex(8) if any(each.keeps_copies for each in passes) else ""
    with Report(output, all(each.spec.dry_run for each in passes), skipped, pass_id) as report:
        for each in passes:
            each.run(report, pass_id)
    if problems := report.total().problems:
        raise EbbtideError("\n".join(problems))


def _check_usage(policies: tuple[str, ...], janitor: bool, janitor_options: dict[str, str | None]) -> None:
    if bool(policies) == janitor:
        raise click.UsageError("give either policy files, names of applied policies, or --janitor")
    source = click.get_current_context().get_parameter_source
    typed = [name for name in janitor_options if source(name) == click.core.ParameterSource.COMMANDLINE]
    if typed and not janitor:
        raise click.UsageError(f"{options.flag(typed[0])} applies only with --janitor")
    empty = [name for name in ("INCLUDE_RESOURCES", "INCLUDE_NAMESPACES") if os.environ.get(name) == ""]
    if janitor and empty:
        raise click.UsageError(f"{empty[0]} is empty; unset it to include all")
