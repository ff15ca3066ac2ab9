"""What the stack function would do with each Stack as it is now."""

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import columns, report
from ebbtide.controllers.stack.report import forecast as forecast_of
from ebbtide.controllers.stack.settings import StackSettings
from ebbtide.kube import kubeconfig
from ebbtide.resources.stack.view import StackView
from ebbtide.runtime.controller import Context, Key


@click.command()
@click.option("-n", "--namespace", default="", help="Only this namespace. Otherwise all.")
@options.output
@options.with_settings(*options.CLUSTER, "git_timeout", of=StackSettings)
def forecast(settings: StackSettings, namespace: str, output: str) -> None:
    """Show what the functions would do with each Stack now. It writes nothing, and needs no function to be running."""
    context = Context(kubeconfig.connect(settings), settings)
    keys = [Key(each.namespace, each.name) for each in context.kube.read_all(StackView, namespace, metadata_only=True)]
    if not keys:
        lookup.check_namespace(context.kube, namespace)
    rows = [key._asdict() | found._asdict() for key in keys if (found := forecast_of(context, key))]
    table = [["NAMESPACE", "NAME", "WOULD", "WHY"], *([*row.values()] for row in rows)]
    report(output, {"stacks": rows}, lambda: columns(table) if rows else "There are no Stacks.")
