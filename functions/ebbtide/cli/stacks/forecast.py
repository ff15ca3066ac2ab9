"""What the stack function would do with each Stack as it is now."""

import click

from ebbtide.cli import options
from ebbtide.cli.output import columns, report
from ebbtide.controllers.stack import explain
from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.observe import observe
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.controllers.stack.wish import destroys_on_finalize
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import Ref
from ebbtide.kube.objects import Obj, is_deleting
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime.controller import Context


@click.command()
@click.option("-n", "--namespace", default="", help="Only this namespace. Otherwise all.")
@options.output
@options.with_settings(*options.CLUSTER, "git_timeout", of=StackSettings)
def forecast(settings: StackSettings, namespace: str, output: str) -> None:
    """Show what the functions would do with each Stack now. It writes nothing, and needs no function to be running."""
    context = Context(kubeconfig.connect(settings), settings)
    refs = [STACK.ref_to(stack) for stack in context.kube.items(STACK, namespace, metadata_only=True)]
    rows = list(filter(None, (_foresee(context, ref) for ref in refs)))
    table = [["NAMESPACE", "NAME", "WOULD", "WHY"], *([*row.values()] for row in rows)]
    report(output, {"stacks": rows}, lambda: columns(table) if rows else "There are no Stacks.")


def _foresee(context: Context[StackSettings], ref: Ref) -> Obj | None:
    if (seen := observe(context, ref)) is None:
        return None
    writes = decide(seen).writes
    status = next((w.body for w in writes if w.verb == "status" and w.ref == ref), seen.stack.get("status"))
    then = explain.summary(seen.stack | {"status": status})
    touches_children = any(write.ref.kind in (WORKSPACE, UPDATE) for write in writes)
    if then["state"] == "Reconciling":
        would = "destroy" if is_deleting(seen.stack) else "run"
    elif then["state"] == "Ready" and touches_children:
        would = "reclaim the workspace" if then["workspace"] == "Reclaiming" else "check for drift"
    else:
        would = "stall" if then["state"] == "Stalled" else "do nothing"
    if is_deleting(seen.stack) and (seen.uninstalled or not destroys_on_finalize(seen.stack)):
        would, then["message"] = "let it go", "It is being deleted, and its resources stay."
    return {"namespace": ref.namespace, "name": ref.name, "would": would, "why": then["message"]}
