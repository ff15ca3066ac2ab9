"""Seeing a plan, and deciding on it."""

import secrets
import time
from contextlib import suppress
from typing import Any

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import report
from ebbtide.cli.stacks.plan_text import as_markdown, as_text
from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.times import parse_duration, parse_time
from ebbtide.controllers.stack.report import not_current, shown_plan
from ebbtide.git.urls import check_ref
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SELF_REVIEW, Ref
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources.kinds import STACK_PLAN
from ebbtide.resources.plan.view import ACCEPTED, PREVIEW_PREFIX, PREVIEWED, PlanView
from ebbtide.resources.stack.view import StackView

_HAS_CHANGES = 2
_ANSWER_SECONDS = 10


class _PlanCommand(click.Command):
    """With `--detailed-exitcode`, 2 means changes. So bad usage and input must not exit with it."""

    def make_context(self, info_name: str | None, args: list[str], *more: Any, **extra: Any) -> click.Context:
        is_detailed = "--detailed-exitcode" in args
        try:
            return super().make_context(info_name, args, *more, **extra)
        except click.UsageError as error:
            raise click.ClickException(error.format_message()) if is_detailed else error from None

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except BadInput as error:
            raise EbbtideError(str(error)) if ctx.params["detailed_exitcode"] else error from None


@click.command(cls=_PlanCommand)
@click.argument("name")
@options.namespace
@click.option("--ref", metavar="REF", help="Plan this branch, tag or commit instead. It changes nothing.")
@click.option("--timeout", default="30m", show_default=True, help="How long to wait for the plan of --ref.")
@click.option("--detailed-exitcode", is_flag=True, help="Exit with 0 for no changes, 2 for changes and 1 for an error.")
@click.option("-o", "--output", type=click.Choice(["table", "json", "yaml", "markdown"], False), default="table")
@options.with_settings(*options.CLUSTER)
def plan(
    settings: ClusterSettings,
    name: str,
    namespace: str | None,
    ref: str | None,
    timeout: str,
    detailed_exitcode: bool,
    output: str,
) -> None:
    """Show the plan that waits for approval, or make one for another revision."""
    kube, namespace = lookup.connect(settings, namespace)
    stack = lookup.stack_ref(name, namespace)
    shown = _held(kube, lookup.existing(kube, stack)) if ref is None else _preview(kube, stack, ref, timeout)
    as_lines = as_markdown if output == "markdown" else as_text
    report(output, shown, lambda: as_lines(shown, f"{stack.namespace}/{stack.name}"))
    if detailed_exitcode and (shown["changes"] or shown["other"]):
        raise click.exceptions.Exit(_HAS_CHANGES)


def _held(kube: Kube, stack: StackView) -> Obj:
    found = kube.read(PlanView, stack.namespace, held.update) if (held := stack.held_plan) else None
    if not (found and (shown := shown_plan(found, stack))):
        raise EbbtideError(f"no plan waits for approval; see `ebbtide explain {stack.name}`, or make one with --ref")
    return shown


def _preview(kube: Kube, stack: Ref, ref: str, timeout: str) -> Obj:
    with located("--timeout"):
        seconds = parse_duration(timeout)
    with located("--ref"):
        asked = {"preview": {"stack": stack.name, "ref": check_ref(ref)}}
    place = STACK_PLAN.ref(stack.namespace, PREVIEW_PREFIX + secrets.token_hex(5))
    kube.create(STACK_PLAN, STACK_PLAN.new({"name": place.name, "namespace": place.namespace}, spec=asked))
    try:
        found = _once_answered(kube, place, PREVIEWED, seconds)
    finally:
        with suppress(ApiError):  # It expires by itself too.
            kube.request("DELETE", place.path)
    if not (found and (ended := found.condition(PREVIEWED))):
        raise EbbtideError(f"the plan has not ended after {timeout}; see `ebbtide doctor`")
    if not (ended.status and (shown := shown_plan(found))):
        raise EbbtideError(f"{ended.reason}: {ended.message}")
    return shown


@click.command()
@click.argument("name")
@click.argument("id_", metavar="ID")
@options.namespace
@options.with_settings(*options.CLUSTER)
def approve(settings: ClusterSettings, name: str, id_: str, namespace: str | None) -> None:
    """Have the plan with this ID applied."""
    click.echo(f"Approved {_decide(*lookup.stack(settings, name, namespace), id_, 'Approve')}")


@click.command()
@click.argument("name")
@click.argument("id_", metavar="ID")
@options.namespace
@options.with_settings(*options.CLUSTER)
def reject(settings: ClusterSettings, name: str, id_: str, namespace: str | None) -> None:
    """Drop the plan with this ID. The Stack then waits for a change."""
    click.echo(f"Rejected {_decide(*lookup.stack(settings, name, namespace), id_, 'Reject')}")


def _decide(kube: Kube, stack: StackView, id_: str, decision: str) -> str:
    if (held := stack.held_plan) is None or id_.strip().lower() not in (held.id, held.update):
        raise BadInput(not_current(id_, stack))
    if (expires := _held(kube, stack)["expiresAt"]) and parse_time(expires) < time.time() - 1:
        raise BadInput(f"{held.id} expired at {expires}, so nothing was done. `ebbtide plan` shows the next plan.")
    user = kube.create(SELF_REVIEW, SELF_REVIEW.new({}))["status"]["userInfo"]["username"]
    kube.patch(place := STACK_PLAN.ref(stack.namespace, held.update), {"spec": {"decision": decision, "by": user}})
    found = _once_answered(kube, place, ACCEPTED, _ANSWER_SECONDS)
    if (answer := found.condition(ACCEPTED) if found else None) and not answer.status:
        raise BadInput(answer.message)
    return f"{held.id} as {user}." + ("" if answer or found is None else " The functions have yet to act on it.")


def _once_answered(kube: Kube, place: Ref, condition: str, seconds: float) -> PlanView | None:
    """Or as it is when the time is up."""
    give_up_at = time.monotonic() + seconds
    while (found := kube.read(PlanView, place.namespace, place.name)) and not found.condition(condition):
        if time.monotonic() > give_up_at:
            break
        time.sleep(0.3)
    return found
