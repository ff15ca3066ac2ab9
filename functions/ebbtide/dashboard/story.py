"""One Stack's past and future, and the log of one of its runs."""

import re
from typing import NamedTuple

from ebbtide.common.errors import EbbtideError
from ebbtide.dashboard.rows import moment
from ebbtide.kube import conditions
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, dig, secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE
from ebbtide.resources.stack.update_names import is_drift_check
from ebbtide.resources.stack.view import RECLAIMED
from ebbtide.resources.update import runs

MOST_RUNS, MOST_LOG_BYTES = 30, 64 * 1024
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Moment(NamedTuple):
    at: float
    title: str
    state: str = ""
    message: str = ""
    #: The Update, if this is a run.
    run: str = ""
    seconds: float | None = None


class Log(NamedTuple):
    text: str
    #: Bytes before the text.
    skipped: int


def read_runs(kube: Kube, stack: Ref) -> list[Moment]:
    updates = kube.items(UPDATE, stack.namespace, labels=f"{names.STACK_LABEL}={stack.name}", cached=True)
    return _newest_first([_run(update) for update in updates])[:MOST_RUNS]


def timeline(stack: Obj, past_runs: list[Moment]) -> list[Moment]:
    workspace = conditions.find(stack, RECLAIMED)
    reclaimed = conditions.changed_at(stack, RECLAIMED) if workspace and workspace.reason == "Reclaimed" else None
    last = dig(stack, "status", "lastUpdate") or {}
    before = [Moment(moment(stack["metadata"]["creationTimestamp"]) or 0, "Stack created")]
    if last.get("name") not in {each.run for each in past_runs} and (at := moment(last.get("lastResyncTime"))):
        before.append(Moment(at, last.get("type", "run"), last.get("state", "").title(), last.get("message", "")))
    after = {"Workspace reclaimed": reclaimed, "Deletion requested": stack["metadata"].get("deletionTimestamp")}
    later = [Moment(at, title) for title, time in after.items() if (at := moment(time))]
    return _newest_first([*before, *reversed(past_runs), *later])


def latest_run(stack: Obj) -> str:
    return str(dig(stack, "status", "currentUpdate", "name") or dig(stack, "status", "lastUpdate", "name") or "")


def read_log(kube: Kube, stack: Ref, run: str) -> Log:
    if (update := kube.get(UPDATE.ref(stack.namespace, run))) is None:
        raise EbbtideError(f"There is no Update {run}. A log goes with its Update, after ttlAfterCompleted.")
    if dig(update, "spec", "workspaceName") != stack.name:
        raise EbbtideError(f"The Update {run} is no run of this Stack.")
    secret = kube.get(SECRET.ref(stack.namespace, names.log_secret(run)))
    # By naming an Update after it, anyone could otherwise have the page show a Secret that is no log.
    if secret is None or dig(UPDATE.owner_of(secret), "uid") != update["metadata"]["uid"]:
        return Log("", 0)
    data = secret_data(secret)
    whole = data.get("log", b"")
    tail = whole[-MOST_LOG_BYTES:]
    skipped = int(data.get("skipped", b"0")) + len(whole) - len(tail)
    return Log(_UNPRINTABLE.sub("", tail.decode(errors="replace")), skipped)


def _run(update: Obj) -> Moment:
    name, status = update["metadata"]["name"], update.get("status") or {}
    began, ended = moment(status.get("startTime")), moment(status.get("endTime"))
    state = "Running" if runs.is_running(update) else "Pending"
    if runs.is_complete(update):
        state = {runs.SUCCEEDED: "Succeeded", runs.CANCELED: "Canceled"}.get(runs.outcome(update), "Failed")
    at = ended or began or moment(update["metadata"]["creationTimestamp"]) or 0
    title = "drift check" if is_drift_check(name) else dig(update, "spec", "type") or "run"
    return Moment(at, title, state, status.get("message", ""), name, ended - began if began and ended else None)


def _newest_first(moments: list[Moment]) -> list[Moment]:
    """Within one second, the later in the list is the newer."""
    return sorted(moments, key=lambda each: each.at)[::-1]
