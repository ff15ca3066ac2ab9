"""Runs saved events through the controllers."""

from pathlib import Path

import click

from ebbtide.cli import options
from ebbtide.cli.operate.hosts import SERVING
from ebbtide.cli.output import columns, report
from ebbtide.common.errors import EbbtideError
from ebbtide.hosts import replay as host
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, compact
from ebbtide.runtime.controller import Context
from ebbtide.runtime.plan import Write
from ebbtide.runtime.settings import HostSettings

_LISTENING = ("host", "port", "tls_cert", "tls_key", "push_secret_file")
_AUTHENTICATING = ("allow_unauthenticated", "auth_token_file", "oidc_audience", "oidc_subjects")
_FEEDING = ("concerns", "watch_namespace", "watch_timeout", "workers", "visibility_timeout", "max_attempts")
# All that a controller may decide by. Without one of them, a replay would undo what `serve` did under it.
_SETTINGS = [name for name in SERVING if name not in (*_LISTENING, *_AUTHENTICATING, *_FEEDING)]


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show the writes that each event would cause now, and make none.")
@options.output
@options.with_settings(*_SETTINGS, log_level="error", of=AllSettings)
def replay(settings: HostSettings, files: tuple[Path, ...], dry_run: bool, output: str) -> None:
    """Run saved events through the controllers. The files are JSON, JSON Lines or YAML.

    Give it the settings that `serve` has. If any event is malformed, none runs.
    """
    saved = host.load(files)
    context = Context(kubeconfig.connect(settings), settings)
    results = list(host.replay(context, saved, dry_run=dry_run))
    report(output, {"dryRun": dry_run, "events": list(map(_describe, results))}, lambda: _table(results, dry_run))
    if failed := [result for result in results if result.error]:
        raise EbbtideError(f"{len(failed)} of {len(results)} events failed; {failed[0].where}: {failed[0].error}")


def _describe(result: host.Replayed) -> Obj:
    return {
        "file": result.where,
        "id": result.event.get_id(),
        "type": result.event.get_type(),
        "outcome": result.outcome,
        "writes": [compact(verb=write.verb, object=str(write.ref), body=_shown(write)) for write in result.writes],
        "error": result.error or None,
    }


def _shown(write: Write) -> Obj:
    hidden = {"data": dict.fromkeys(write.body["data"], "[secret]")} if "data" in write.body else {}
    return write.body | hidden if write.ref.kind == SECRET else write.body


def _table(results: list[host.Replayed], dry_run: bool) -> str:
    rows = [["EVENT", "OUTCOME", "WOULD WRITE" if dry_run else "WROTE"]]
    for result in results:
        writes = ", ".join(f"{write.verb} {write.ref}" for write in result.writes)
        rows.append([result.where, result.outcome, writes or "nothing"])
    return columns(rows) if results else "The files hold no events."
