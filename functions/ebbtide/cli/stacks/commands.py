"""Day-to-day work on Stacks."""

import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, plain, relative, report
from ebbtide.common.documents import located
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack import explain as explaining
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, annotation, dig, is_observed
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK


@click.command()
@click.argument("stacks", nargs=-1, metavar="[NAME]...")
@options.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="List the Stacks of every namespace.")
@options.output
@options.with_settings(*options.CLUSTER)
def get(
    settings: ClusterSettings, stacks: tuple[str, ...], namespace: str | None, all_namespaces: bool, output: str
) -> None:
    """List Stacks, with their state and that of their workspaces."""
    kube, namespace = lookup.connect(settings, namespace)
    if stacks[:1] == ("stacks",) or (stacks[:1] == ("stack",) and stacks[1:]):  # The word is a habit from kubectl.
        stacks = stacks[1:]
    found: Iterable[Obj] = (lookup.existing(kube, lookup.stack_ref(name, namespace)) for name in stacks)
    if not stacks:
        found = kube.items(STACK, "" if all_namespaces else namespace)
    rows = [explaining.summary(stack) for stack in found]
    nothing = "There are no Stacks" + ("." if all_namespaces else f" in the namespace {namespace}.")
    report(output, {"stacks": rows}, lambda: overview(rows, with_namespace=all_namespaces) if rows else nothing)


def overview(summaries: list[Obj], *, with_namespace: bool) -> str:
    rows: list[list[object]] = [["NAMESPACE", "NAME", "STATE", "WORKSPACE", "LAST RUN", "MESSAGE"]]
    rows += [
        [
            row["namespace"],
            row["name"],
            row["state"] + (", drifted" if row["drift"] else ""),
            row["workspace"],
            relative(row["lastRun"]),
            row["message"].partition("\n\n")[0],
        ]
        for row in summaries
    ]
    return columns(row if with_namespace else row[1:] for row in rows)


@click.command()
@click.argument("name")
@options.namespace
@options.output
@options.with_settings(*options.CLUSTER)
def explain(settings: ClusterSettings, name: str, namespace: str | None, output: str) -> None:
    """Say why a Stack is in its state, and what happens next."""
    kube, namespace = lookup.connect(settings, namespace)
    account = explaining.explain(lookup.existing(kube, lookup.stack_ref(name, namespace)), time.time())
    report(output, account, lambda: _story(account))


def _story(account: Obj) -> str:
    why, _, details = account["message"].partition("\n\n")  # Such as `import` blocks, whose lines must stay.
    rows = [
        ("Stack", f"{account['namespace']}/{account['name']}"),
        ("State", f"{account['state']} ({account['reason']})"),
        ("Why", why),
        ("Workspace", account["workspace"]),
    ]
    if last := account["lastUpdate"]:
        ran = f"{last.get('type')} {last.get('name')} {last.get('state')} {relative(account['lastRun']) or ''}"
        rows.append(("Last run", ": ".join(filter(None, (ran.strip(), last.get("message", "").partition("\n\n")[0])))))
        rows.append(("Commit", last.get("lastAttemptedCommit")))
    rows += [("Drift", account["drift"]), ("Sizing", account["sizing"]), ("Storage", account["stateStorage"])]
    rows.append(("Tracks", account["tracks"]))
    rows += [("Output", f"{key} = {json.dumps(value)[:200]}") for key, value in account["outputs"].items()]
    for step in account["next"]:
        rows.append(
            ("Next", f"At {step['at']} ({relative(step['at'])}): {step['what']}" if step["at"] else step["what"])
        )
    return f"{columns(row for row in rows if row[1])}\n\n{plain(details)}".rstrip()


@click.command()
@click.argument("name")
@options.namespace
@click.option("--wait", is_flag=True, help="Wait for the run, and fail if it does.")
@click.option("--timeout", default="30m", show_default=True, help="How long to wait.")
@options.with_settings(*options.CLUSTER)
def reconcile(settings: ClusterSettings, name: str, namespace: str | None, wait: bool, timeout: str) -> None:
    """Ask for a run of a Stack now."""
    with located("--timeout"):
        give_up_at = time.monotonic() + parse_duration(timeout)
    request = datetime.now(UTC).isoformat()
    kube, ref, stack = _annotate(settings, name, namespace, names.RECONCILE_REQUEST, request)
    suspended = (annotation(stack, names.SUSPEND) or "").strip().lower() == "true"
    click.echo(f"Asked for a run of {ref}." + (" It is suspended, so the run waits for `resume`." if suspended else ""))
    while wait and not _has_run(lookup.existing(kube, ref)):
        if time.monotonic() > give_up_at:
            raise EbbtideError(f"the run has not ended after {timeout}; see `ebbtide explain {ref.name}`")
        time.sleep(0.5)


def _has_run(stack: Obj) -> bool:
    """Judged by the latest request, as one that came after ours replaces it."""
    request, last = annotation(stack, names.RECONCILE_REQUEST), dig(stack, "status", "lastUpdate") or {}
    if last.get("reconcileRequest") == request:
        result = f"{last.get('type')} {last.get('name')} {last.get('state')}. {last.get('message', '')}"
        if last.get("state") != "succeeded":
            raise EbbtideError(result)
        click.echo(plain(result))
        return True
    if is_observed(stack) and dig(stack, "status", "observedReconcileRequest") == request:
        for state in ("Stalled", "Suspended"):
            if (found := conditions.find(stack, state)) and found.status:
                raise EbbtideError(f"the Stack is {state}: {found.message}")
    return False


@click.command()
@click.argument("name")
@options.namespace
@options.with_settings(*options.CLUSTER)
def suspend(settings: ClusterSettings, name: str, namespace: str | None) -> None:
    """Start no more runs of a Stack. One in progress finishes."""
    click.echo(f"Suspended {_annotate(settings, name, namespace, names.SUSPEND, 'true')[1]}.")


@click.command()
@click.argument("name")
@options.namespace
@options.with_settings(*options.CLUSTER)
def resume(settings: ClusterSettings, name: str, namespace: str | None) -> None:
    """Let a suspended Stack run again."""
    click.echo(f"Resumed {_annotate(settings, name, namespace, names.SUSPEND, None)[1]}.")


def _annotate(
    settings: ClusterSettings, name: str, namespace: str | None, key: str, value: str | None
) -> tuple[Kube, Ref, Obj]:
    kube, namespace = lookup.connect(settings, namespace)
    lookup.existing(kube, ref := lookup.stack_ref(name, namespace))
    return kube, ref, kube.patch(ref, {"metadata": {"annotations": {key: value}}})
