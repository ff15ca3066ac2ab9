"""`ebbtide get`."""

import threading
from collections.abc import Iterable
from contextlib import suppress

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import Verbatim, columns, relative, report
from ebbtide.common.errors import BadInput
from ebbtide.controllers.stack.report import Summary, in_tree_order, summary
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.kube.watcher import Key, Watcher
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView

_HEADING = ("NAMESPACE", "NAME", "STATE", "WORKSPACE", "LAST RUN", "MESSAGE")
#: Rows that come later must fit too.
_WIDTHS = (len("AwaitingApproval"), len("KeptForDebugging"), len("59m59s ago"))


@click.command()
@click.argument("stacks", nargs=-1, metavar="[NAME]...")
@options.namespace
@click.option("-A", "--all-namespaces", is_flag=True, help="List the Stacks of every namespace.")
@click.option("-l", "--selector", default="", metavar="LABELS", help="Only those with these labels, as in env=prod.")
@click.option("-w", "--watch", is_flag=True, help="Then print a row for each change, until Ctrl-C.")
@click.option("--tree", is_flag=True, help="Show each Stack below those that it comes after.")
@options.output
@options.with_settings(*options.CLUSTER)
def get(
    settings: ClusterSettings,
    stacks: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    watch: bool,
    tree: bool,
    output: str,
) -> None:
    """List Stacks, with their state and that of their workspaces."""
    if stacks[:1] == ("stacks",) or (stacks[:1] == ("stack",) and stacks[1:]):  # The word is a habit from kubectl.
        stacks = stacks[1:]
    if (stacks and selector) or (tree and watch):
        raise click.UsageError(
            "--tree cannot be combined with --watch" if tree and watch else "give names or --selector, not both"
        )
    kube, namespace = lookup.connect(settings, namespace)
    scope, refs = "" if all_namespaces else namespace, [lookup.stack_ref(name, namespace) for name in stacks]
    rows = [summary(lookup.existing(kube, ref)) for ref in refs] or _listed(kube, scope, selector)
    if not rows and not watch:
        lookup.check_namespace(kube, scope)
    if watch:
        named = {(ref.namespace, ref.name) for ref in refs}
        scope = scope if all(ref.namespace == scope for ref in refs) else ""
        with suppress(KeyboardInterrupt):
            _watch(Watcher(kube, STACK, _Printer(rows, named, output, all_namespaces), scope, selector))
        return
    nothing = f"There are no Stacks{' with these labels' * bool(selector)}{f' in the namespace {scope}' * bool(scope)}."
    table = _tree if tree else overview
    data = {"stacks": [row.as_json() for row in rows]}
    report(output, data, lambda: table(rows, with_namespace=all_namespaces) if rows else nothing)


def overview(summaries: list[Summary], *, with_namespace: bool) -> str:
    return columns(row[not with_namespace :] for row in (_HEADING, *map(_cells, summaries)))


def _tree(summaries: list[Summary], *, with_namespace: bool) -> str:
    rows: list[list[object]] = [["NAMESPACE", "NAME", "STATE", "AFTER", "MESSAGE"]]
    for stack, prefix, after in in_tree_order(summaries):
        namespace, name, state, *_, message = _cells(stack)
        rows.append([namespace, Verbatim(f"{prefix}{name}"), state, ",".join(after) or None, message])
    return columns(row[not with_namespace :] for row in rows)


def _cells(row: Summary) -> list[object]:
    state, message = row.state + (", drifted" if row.drift else ""), row.message.partition("\n\n")[0]
    return [row.namespace, row.name, state, row.workspace, relative(row.last_run), message]


def _listed(kube: Kube, namespace: str, selector: str) -> list[Summary]:
    try:
        return list(map(summary, kube.read_all(StackView, namespace, labels=selector)))
    except ApiError as error:
        raise BadInput(f"--selector: {error}") if error.code == 400 else error from None


def _watch(watcher: Watcher) -> None:
    while True:
        try:
            watcher.run_once(threading.Event())
        except ApiError as error:
            if error.code != 410:
                raise
            watcher.start_over()


class _Printer:
    """Prints these rows, and then one for each change that shows."""

    def __init__(self, rows: Iterable[Summary], named: set[Key], output: str, with_namespace: bool) -> None:
        self._shown = {(row.namespace, row.name): row for row in rows}
        self._named, self._output, self._first = named, output, 0 if with_namespace else 1
        longest = (max(map(len, each)) for each in zip(_HEADING[:2], *self._shown, strict=True))
        self._widths = [*longest, *_WIDTHS][self._first :]
        if output == "table":
            click.echo(columns([_HEADING[self._first :]], self._widths))
        for row in self._shown.values():
            self._print(row)

    def __call__(self, key: Key, found: Obj | None) -> None:
        if self._named and key not in self._named:
            return
        if found is None:
            self._print(self._shown.pop(key)._replace(state="Gone", reason="", message="", workspace=None))
        elif (row := summary(StackView(found))) != self._shown.get(key):
            self._shown[key] = row
            self._print(row)

    def _print(self, row: Summary) -> None:
        click.echo("---\n" * (self._output == "yaml"), nl=False)
        report(self._output, row.as_json(), lambda: columns([_cells(row)[self._first :]], self._widths))
