"""What cleanup has deleted, and bringing it back."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from ebbtide.cli import lookup, options
from ebbtide.cli.output import as_yaml, columns, plain, report
from ebbtide.common.documents import located
from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.spelling import suggestion
from ebbtide.common.times import format_time, parse_duration
from ebbtide.controllers.cleanup.report import FAILED, ObjectView, Restorer, Result
from ebbtide.controllers.cleanup.report import history as deletions
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import CRD, NAMESPACE
from ebbtide.kube.objects import Obj
from ebbtide.kube.settings import ClusterSettings
from ebbtide.runtime.settings import RuntimeSettings

Entries = Sequence[deletions.Entry]


@click.command()
@click.option("--policy", metavar="NAME", help="Only what this policy deleted.")
@click.option("--pass", "pass_id", metavar="ID", help="Only what this pass deleted.")
@click.option("-n", "--namespace", help="Only this namespace, and what was in it.")
@click.option("--since", metavar="TIME", help="Only from then on: a time, or a duration such as 2h.")
@options.output
@options.with_settings(*options.CLUSTER)
def history(
    settings: ClusterSettings,
    policy: str | None,
    pass_id: str | None,
    namespace: str | None,
    since: str | None,
    output: str,
) -> None:
    """List each deletion of which a copy is kept, oldest first."""
    start, kube = options.moment("--since", since), kubeconfig.connect(settings)
    entries = _only(
        deletions.read(kube), policy=policy and lookup.policy_name(policy), pass_=pass_id, namespace=namespace
    )
    entries = [each for each in entries if start is None or each.record.at >= start]
    outcomes = deletions.outcomes(kube, entries)
    rows = [_row(each, outcomes[each.record.subject.uid]) for each in entries]
    report(output, {"deletions": rows}, lambda: _table(rows))


def _only(entries: Entries, **wanted: str | None) -> Entries:
    def value(entry: deletions.Entry, what: str) -> str:
        record, subject = entry.record, entry.record.subject
        namespace = subject.name if subject.kind == NAMESPACE.name else subject.namespace
        return {"policy": record.policy, "pass_": record.pass_id, "namespace": namespace}[what]

    for what, name in wanted.items():
        if name and name not in (known := {value(each, what) for each in entries}):
            raise EbbtideError(f"no deletion is kept of the {what.rstrip('_')} {name}{suggestion(name, known)}")
    return [each for each in entries if all(value(each, what) == name for what, name in wanted.items() if name)]


def _row(entry: deletions.Entry, outcome: str) -> Obj:
    record = entry.record
    return {
        "time": format_time(record.at),
        "object": str(record.subject),
        "dependents": record.dependents,
        "state": outcome,
        "policy": record.policy,
        "pass": record.pass_id,
        "by": record.by,
        "reason": record.reason,
        "copies": entry.all_names,
        "bytes": record.size,
        "expires": format_time(entry.expires_at),
    }


def _table(rows: Sequence[Obj]) -> str:
    shown = ("time", "object", "state", "policy", "pass", "by", "reason")
    rows = [row | {"object": f"{row['object']} +{row['dependents']}"} if row["dependents"] else row for row in rows]
    cells = [[row[key] for key in shown] for row in rows]
    return columns([[key.upper() for key in shown], *cells]) if rows else "No deletion is kept."


@click.command()
@click.argument("objects", nargs=-1, metavar="[KIND/[NAMESPACE/]NAME]...")
@click.option(
    "--pass", "pass_id", metavar="ID", help="All that this pass deleted or, with objects, their copies in it."
)
@click.option("--hold", default="1d", show_default=True, help="How long cleanup must then leave them alone.")
@click.option("--dry-run", is_flag=True, help="List what would be restored, and change nothing.")
@click.option("--print", "print_only", is_flag=True, help="Print the manifests, with any secrets, and change nothing.")
@options.output
@options.with_settings(*options.CLUSTER, "home_namespace", of=RuntimeSettings)
def restore(
    settings: RuntimeSettings,
    objects: tuple[str, ...],
    pass_id: str | None,
    hold: str,
    dry_run: bool,
    print_only: bool,
    output: str,
) -> None:
    """Bring back objects, with what went with them, from their newest copies. Nothing is overwritten."""
    if not objects and not pass_id:
        raise click.UsageError("give objects as `ebbtide gc history` names them, or --pass")
    with located("--hold"):
        keep_until = format_time(time.time() + parse_duration(hold))
    kube = kubeconfig.connect(settings)
    restorer, entries = Restorer(kube, settings.home_namespace, keep_until, dry_run), deletions.read(kube)
    chosen = _only(entries, pass_=pass_id)
    found = [_find(restorer, chosen, name) for name in objects] or [(each, None) for each in reversed(chosen)]
    found.sort(key=lambda each: bool(each[1]) or each[0].record.subject.kind not in (CRD.name, NAMESPACE.name))
    groups = _groups(restorer, entries, found)
    if print_only:
        click.echo(as_yaml(body for group in groups for body in restorer.printable(group)), nl=False)
        return
    results = []
    for result in (result for group in groups for result in restorer.restore(group)):
        results.append(result)
        if output == "table":
            click.echo(plain(f"{result.outcome:<13}   {result.name}   {result.note}".rstrip()))
    data = {"objects": [{"object": name, "outcome": outcome, "note": note} for name, outcome, note in results]}
    report(output, data | {"keepUntil": keep_until}, lambda: _summary(results, keep_until))
    if failed := sum(each.outcome == FAILED for each in results):
        raise EbbtideError(f"{failed} could not be restored; mend the cause and repeat this, or use --print")


def _find(restorer: Restorer, entries: Entries, name: str) -> tuple[deletions.Entry, ObjectView | None]:
    """With the object, if it only went along with that of the entry."""
    kind, *place = name.split("/")
    if len(place) not in (1, 2):
        raise BadInput(f"{name[:80]!r} names no object; write it like ConfigMap/shop/settings or Namespace/shop")
    known = []
    for entry in reversed(entries):
        subject = entry.record.subject
        known.append(str(subject))
        if str(subject).split("/")[1:] == place and kind.lower() in (subject.kind.lower(), subject.plural):
            return entry, None
        holder = subject.name if subject.kind == NAMESPACE.name else subject.namespace
        if entry.record.dependents and holder in ("", place[0]):
            for obj in restorer.open(entry):
                known.append(obj.full_name)
                if obj.full_name.split("/")[1:] == place and kind.lower() in (obj.kind.name.lower(), obj.kind.plural):
                    return entry, obj
    raise EbbtideError(f"no copy is kept of {name}{suggestion(name, known)}")


def _groups(
    restorer: Restorer, entries: Entries, found: Sequence[tuple[deletions.Entry, ObjectView | None]]
) -> Iterator[list[ObjectView]]:
    """Each is an object and all that went with it, also the Stacks that went before."""
    before: dict[str, list[deletions.Entry]] = {}
    for entry in (each for each in entries if each.record.precedes):
        before.setdefault(entry.record.precedes or "", []).append(entry)
    for entry, only in found:
        parts = [entry, *reversed(before.get(entry.record.subject.uid, []))]
        yield [only] if only else [obj for each in parts for obj in restorer.open(each)]


def _summary(results: Sequence[Result], keep_until: str) -> str:
    counts = Counter(each.outcome for each in results)
    held = f" Cleanup leaves them alone until {keep_until}." if counts["restored"] else ""
    return ", ".join(f"{outcome} {count}" for outcome, count in counts.items()).capitalize() + f".{held}"
