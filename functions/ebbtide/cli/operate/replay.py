"""Runs saved events through the controllers."""

import math
import time
from dataclasses import asdict
from pathlib import Path

import click

from ebbtide.cli import options
from ebbtide.cli.operate.hosts import SERVING
from ebbtide.cli.output import columns, report
from ebbtide.common.errors import EbbtideError
from ebbtide.common.spelling import suggestion
from ebbtide.common.times import LONGEST, format_time
from ebbtide.hosts import replay as host
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, compact
from ebbtide.runtime.controller import Context
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.plan import Write
from ebbtide.runtime.settings import HostSettings

_LISTENING = ("host", "port", "tls_cert", "tls_key", "webhook_service", "push_secret_file")
_AUTHENTICATING = ("allow_unauthenticated", "auth_token_file", "oidc_audience", "oidc_subjects")
_FEEDING = ("concerns", "watch_namespace", "watch_timeout", "workers", "visibility_timeout", "max_attempts")
# All that a controller may decide by. Without one of them, a replay would undo what `serve` did under it.
_SETTINGS = [name for name in SERVING if name not in (*_LISTENING, *_AUTHENTICATING, *_FEEDING)]


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show the writes that each event would cause now, and make none.")
@click.option("--recorded", is_flag=True, help="Show what the recording says became of each. It needs no cluster.")
@click.option(
    "--object", "about", metavar="NAME", help="Only those about it: NAME, NAMESPACE/NAME or KIND/NAMESPACE/NAME."
)
@click.option("--since", metavar="TIME", help="Only from then on: a time, or a duration such as 2h.")
@click.option("--until", metavar="TIME", help="Only up to then.")
@options.output
@options.with_settings(*_SETTINGS, log_level="error", of=AllSettings)
def replay(
    settings: HostSettings,
    files: tuple[Path, ...],
    dry_run: bool,
    recorded: bool,
    about: str | None,
    since: str | None,
    until: str | None,
    output: str,
) -> None:
    """Run saved events through the controllers. The files are JSON, JSON Lines or YAML.

    Give it the settings that `serve` has. If any event is malformed, none runs.
    """
    saved = _between(
        _about(host.load(files), about), options.moment("--since", since), options.moment("--until", until)
    )
    if recorded:
        results = [host.recorded(*each) for each in saved]
    else:
        results = list(host.replay(Context(kubeconfig.connect(settings), settings), saved, dry_run=dry_run))
    data = {"dryRun": dry_run, "events": list(map(_describe, results))}
    report(output, data, lambda: _table(results, "WOULD WRITE" if dry_run and not recorded else "WROTE"))
    if not recorded and (failed := [result for result in results if result.trace.error]):
        raise EbbtideError(f"{len(failed)} of {len(results)} events failed; {failed[0].where}: {failed[0].trace.error}")


def _about(saved: host.Saved, wanted: str | None) -> host.Saved:
    def spellings(name: str) -> set[str]:
        parts = name.lower().split("/")
        return {"/".join(parts[start:]) for start in range(len(parts))} | {f"{parts[0]}/{parts[-1]}"}

    if wanted is None:
        return saved
    known = [{each for name in host.objects_of(event) for each in spellings(name)} for _, event in saved]
    if not (chosen := [each for each, names in zip(saved, known, strict=True) if wanted.lower() in names]):
        raise EbbtideError(f"no event is about {wanted}{suggestion(wanted, set().union(*known))}")
    return chosen


def _between(saved: host.Saved, since: float | None, until: float | None) -> host.Saved:
    first, last = -math.inf if since is None else since, math.inf if until is None else until
    chosen = [(where, event) for where, event in saved if first <= _time_of(event) <= last]
    if saved and not chosen:
        times = [_time_of(event) for _, event in saved]
        raise EbbtideError(
            f"no event is from that time; they go from {format_time(min(times))} to {format_time(max(times))}"
        )
    return chosen


def _time_of(event: CloudEvent) -> float:
    """One that has no time counts as happening now."""
    return min(max(at.timestamp(), 0), 2 * LONGEST) if (at := event.get_time()) else time.time()


def _describe(result: host.Replayed) -> Obj:
    return {
        "file": result.where,
        "id": result.event.get_id(),
        "time": format_time(_time_of(result.event)),
        "type": result.event.get_type(),
        "subject": result.event.get_subject(),
        "outcome": result.trace.outcome or None,
        "looks": list(map(asdict, result.trace.looks)),
        "writes": [compact(verb=write.verb, object=str(write.ref), body=_shown(write)) for write in result.writes],
        "error": result.trace.error or None,
    }


def _shown(write: Write) -> Obj:
    hidden = {"data": dict.fromkeys(write.body["data"], "[secret]")} if "data" in write.body else {}
    return write.body | hidden if write.ref.kind == SECRET else write.body


def _table(results: list[host.Replayed], writes: str) -> str:
    rows: list[list[object]] = [["TIME", "SUBJECT", "FUNCTION", "DECISION", "REASON"]]
    for result in results:
        at, trace = format_time(_time_of(result.event)), result.trace
        if not trace.looks:
            subject = result.event.get_subject() or result.event.get_type()
            rows.append([at, subject, None, trace.outcome or "not recorded", trace.error or None])
        for look in trace.looks:
            wrote = f"{writes.capitalize()}: {', '.join(look.writes)}." if look.writes else ""
            rows.append([at, look.object, look.function, look.decision, f"{look.reason} {wrote}".strip() or None])
    return columns(rows) if results else "The files hold no events."
