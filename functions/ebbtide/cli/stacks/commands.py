"""Day-to-day work on Stacks."""

import json
import time
from datetime import UTC, datetime

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, plain, relative, report
from ebbtide.common.documents import located
from ebbtide.common.errors import EbbtideError
from ebbtide.common.times import parse_duration
from ebbtide.controllers.stack import report as stacks_report
from ebbtide.kube import kubeconfig
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources import names
from ebbtide.resources.stack.view import AWAITING_APPROVAL, StackView


@click.command()
@click.argument("name")
@options.namespace
@options.output
@options.with_settings(*options.CLUSTER)
def explain(settings: ClusterSettings, name: str, namespace: str | None, output: str) -> None:
    """Say why a Stack, or cleanuppolicy/NAME, is in its state, and what happens next."""
    if lookup.policy_name(name) != name:
        from ebbtide.cli.cleanup.explain import explain_policy  # A Stack need not wait for cleanup's imports.

        explain_policy(lookup.policy(kubeconfig.connect(settings), name), output)
        return
    account = stacks_report.explain(lookup.stack(settings, name, namespace)[1], time.time())
    report(output, account, lambda: _explanation(account))


def _explanation(account: Obj) -> str:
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
    kube, stack = lookup.stack(settings, name, namespace)
    ref = lookup.annotate(kube, stack, names.RECONCILE_REQUEST, datetime.now(UTC).isoformat()).ref
    suspended = stack.annotations.get(names.SUSPEND, "").strip().lower() == "true"
    click.echo(f"Asked for a run of {ref}." + (" It is suspended, so the run waits for `resume`." if suspended else ""))
    while wait and not _has_run(lookup.existing(kube, ref)):
        if time.monotonic() > give_up_at:
            raise EbbtideError(f"the run has not ended after {timeout}; see `ebbtide explain {ref.name}`")
        time.sleep(0.5)


def _has_run(stack: StackView) -> bool:
    """It goes by the latest request, as one that came after ours replaces it."""
    if (last := stack.last_update) and last.reconcile_request == stack.reconcile_request:
        result = f"{last.type} {last.name} {last.state}. {last.message}"
        if not stack.has_succeeded:
            raise EbbtideError(result)
        click.echo(plain(result))
        return True
    if stack.is_observed and not stack.has_new_request:
        for state in ("Stalled", "Suspended", AWAITING_APPROVAL):
            if (found := stack.condition(state)) and found.status:
                raise EbbtideError(f"the Stack is {state}: {found.message}")
    return False


@click.command()
@click.argument("name")
@options.namespace
@options.with_settings(*options.CLUSTER)
def suspend(settings: ClusterSettings, name: str, namespace: str | None) -> None:
    """Start no more runs of a Stack. One in progress finishes."""
    stack = lookup.annotate(*lookup.stack(settings, name, namespace), names.SUSPEND, "true")
    click.echo(f"Suspended {stack.ref}.")


@click.command()
@click.argument("name")
@options.namespace
@options.with_settings(*options.CLUSTER)
def resume(settings: ClusterSettings, name: str, namespace: str | None) -> None:
    """Let a suspended Stack run again."""
    stack = lookup.annotate(*lookup.stack(settings, name, namespace), names.SUSPEND, None)
    click.echo(f"Resumed {stack.ref}.")
