"""Checks an installation, and says what to do about each fault."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial

import click
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from ebbtide.cli import options
from ebbtide.cli.output import columns, report
from ebbtide.common.errors import EbbtideError, root_cause
from ebbtide.common.times import format_duration, parse_time
from ebbtide.controllers import registry
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import crds, rights
from ebbtide.install.common import NAME, group_of, named
from ebbtide.kube import kubeconfig
from ebbtide.kube.discovery import UnknownKind, find_kind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import EVENT, Kind
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.kube.view import View
from ebbtide.resources.kinds import CLEANUP_POLICY, POD_METRICS, SCRATCH_POLICY, STACK, VPA, WORKSPACE
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime.controller import Context, watches_by_kind
from ebbtide.runtime.queues import existing_queue

_SELF_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
# Resyncs that may pass before silence counts as a fault.
_SILENT_RESYNCS = 3
# A controller answers each new spec of these in the status. An Update that waits for its workspace has none yet.
_ANSWERED = (STACK, WORKSPACE, CLEANUP_POLICY, SCRATCH_POLICY, VPA)
_SETTINGS = ("queue", "concerns", "watch_namespace", "sweep_interval", "kubelet_access")
_SIZING = ("recommender_name", "ignored_vpa_object_namespaces")


@dataclass(frozen=True)
class _Result:
    check: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class _Event(View):
    kind: Kind = EVENT

    @property
    def last_at(self) -> float:
        return parse_time(self.raw["lastTimestamp"])


class _Specified(View):
    @property
    def spec_changed_at(self) -> float:
        entries = self.raw["metadata"].get("managedFields", ())
        changes = [entry.get("time") for entry in entries if dig(entry, "fieldsV1", "f:spec")]
        return max(map(parse_time, filter(None, changes)), default=self.created_at)


@click.command()
@click.option("--accounts", metavar="NAMESPACE", help="Check the rights of the accounts installed there, not your own.")
@click.option("--url", metavar="URL", help="A `serve` that stays up, to ask for the time of its last event.")
@options.output
@options.with_settings(*options.CLUSTER, *_SETTINGS, *_SIZING, of=AllSettings)
def doctor(settings: DashboardSettings, accounts: str | None, url: str | None, output: str) -> None:
    """Check an installation: its CRDs, rights, queue and events."""
    context = Context(kubeconfig.connect(settings), settings)
    checks: dict[str, Callable[[], str]] = {
        "CRDs": partial(_definitions, context),
        **{f"rights of {role}": partial(_rights, context, role, accounts) for role in _roles(settings, accounts)},
        "queue": partial(_queue, settings),
        "last event": partial(_last_event, url, settings) if url else partial(_last_action, context),
        "unseen objects": partial(_unanswered, context),
    }
    results = [_run(name, check) for name, check in checks.items()]
    rows = [[each.check, "ok" if each.ok else "FAILED", each.detail] for each in results]
    report(output, {"checks": list(map(asdict, results))}, lambda: columns([["CHECK", "RESULT", "DETAIL"], *rows]))
    if failed := [each.check for each in results if not each.ok]:
        raise EbbtideError(f"these checks failed: {', '.join(failed)}")


def _run(name: str, check: Callable[[], str]) -> _Result:
    try:
        return _Result(name, True, check())
    except EbbtideError as error:
        return _Result(name, False, str(error))


def _kinds(settings: DashboardSettings) -> list[Kind]:
    """What the chosen controllers watch, create of ours or take samples from, less the kinds of Kubernetes itself."""
    controllers = registry.chosen_for_events(settings)
    rules = [rule for each in controllers for rule in each.rights]
    kinds = [*watches_by_kind(controllers), *(kind for kind in crds.KINDS if rights.allows(rules, kind, "create"))]
    kinds += [POD_METRICS] if rights.allows(rules, POD_METRICS, "list") else []
    return [kind for kind in dict.fromkeys(kinds) if "." in kind.group]


def _definitions(context: Context[DashboardSettings]) -> str:
    """By discovery, which needs no rights. A cluster may do without the kinds of other products."""
    present, absent = [], []
    for kind in _kinds(context.settings):
        try:
            find_kind(context.kube, kind.api_version, kind.name)
            present.append(kind.name)
        except UnknownKind:
            if kind in crds.KINDS:
                raise EbbtideError(f"{kind.plural}.{kind.group} is not installed; run `ebbtide install`") from None
            absent.append(kind.name)
    return ", ".join(present) + (f"; optional and absent: {', '.join(absent)}" if absent else "")


def _roles(settings: DashboardSettings, accounts: str | None) -> list[str]:
    controllers = registry.chosen_for_events(settings)
    roles = [each.name for each in controllers]
    roles += [rights.WEBHOOK] if any(each.webhook and each.webhook.rights for each in controllers) else []
    roles += [rights.FORWARDER] if accounts or settings.concerns == "all" else []
    return roles + ([rights.REVIEW_TOKENS] if accounts and not settings.watch_namespace else [])


def _rights(context: Context[DashboardSettings], role: str, accounts: str | None) -> str:
    settings, namespace = context.settings, context.settings.watch_namespace
    rules = [rule for rule in rights.RULES[role] if not namespace or rule in rights.in_one_namespace()]
    for who, identity in _holders(role, accounts, namespaced=bool(namespace)).items():
        kind, missing = _REVIEW if identity else _SELF_REVIEW, []
        for wanted in _needs(rules, settings):
            spec = identity | {"resourceAttributes": compact(**wanted, namespace=namespace)}
            if not context.kube.create(kind, kind.new({}, spec=spec))["status"]["allowed"]:
                missing.append(f"{wanted['verb']} {wanted['resource']}/{wanted['subresource']}".rstrip("/"))
        if missing:
            remedy = "add infra/kubernetes/kubelet-proxy" if missing == ["get nodes/proxy"] else "run `ebbtide install`"
            raise EbbtideError(f"{who} may not {', '.join(missing)}; {remedy}")
    return "all that it needs"


def _holders(role: str, accounts: str | None, *, namespaced: bool) -> dict[str, Obj]:
    if not accounts:
        return {"you": {}}
    own = [] if namespaced else rights.accounts_with(role)
    users = [f"system:serviceaccount:{accounts}:{name}" for name in (*map(named, own), NAME)]
    holders: dict[str, Obj] = {user: {"user": user} for user in users}
    if role in own:
        holders[f"the group {group_of(role)}"] = {"groups": [group_of(role)]}
    return holders


def _needs(rules: list[Obj], settings: DashboardSettings) -> Iterator[Obj]:
    for rule in rules:
        resource, _, part = rule["resources"][0].partition("/")
        part = "proxy" if part == "stats" and settings.kubelet_access == "proxy" else part
        target = {"group": rule["apiGroups"][0], "resource": resource, "subresource": part}
        for name in rule.get("resourceNames", [""]):
            yield from (target | {"name": name, "verb": verb} for verb in rule["verbs"])


def _queue(settings: DashboardSettings) -> str:
    queue = existing_queue(settings.queue)
    queue.check()
    if dead := queue.depth(dead=True):
        raise EbbtideError(f"{dead} dead letter(s); see `ebbtide queue list --dead`")
    return f"{queue.depth()} pending, none dead" + ("" if settings.queue else ", in this machine's default queue")


def _last_event(url: str, settings: DashboardSettings) -> str:
    if not url.startswith(("http://", "https://")):
        raise EbbtideError("--url must begin with http:// or https://")
    try:
        text = urllib3.request("GET", f"{url.rstrip('/')}/metrics", timeout=10, retries=False).data.decode()
        samples = {
            sample.name: sample.value for family in text_string_to_metric_families(text) for sample in family.samples
        }
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise EbbtideError(f"no metrics from the host: {root_cause(error)[:200]}") from None
    if not (at := samples.get("ebbtide_last_event_seconds")):
        raise EbbtideError("the host has handled no event; see its /readyz and its log")
    if (age := time.time() - at) > _SILENT_RESYNCS * settings.sweep_interval:
        raise EbbtideError(f"{format_duration(age)} ago, so not even the resync's timer arrives")
    return f"{format_duration(age)} ago"


def _last_action(context: Context[DashboardSettings]) -> str:
    """Functions at rest leave no trace, so without a host to ask, this can only inform."""
    try:
        events = context.kube.read_all(_Event, context.settings.watch_namespace or "", fields="source=ebbtide")
        last = max((event.last_at for event in events), default=None)
    except ApiError as error:
        if error.code != 403:
            raise
        return "not checked: give --url"
    acted = f"last acted {format_duration(time.time() - last)} ago" if last else "have not acted lately"
    return f"the functions {acted}; --url gives a host's last event"


def _unanswered(context: Context[DashboardSettings]) -> str:
    """Shows that events do not arrive, wherever the functions run."""
    overdue = time.time() - _SILENT_RESYNCS * context.settings.sweep_interval
    for kind in (kind for kind in _kinds(context.settings) if kind in _ANSWERED):
        for obj in _objects(context, kind):
            if _awaits_answer(obj, context.settings) and obj.spec_changed_at < overdue:
                raise EbbtideError(f"no function has seen the present spec of {obj.ref}; are events arriving?")
    return "none is overdue"


def _objects(context: Context[DashboardSettings], kind: Kind) -> Iterator[_Specified]:
    try:
        yield from (_Specified(obj, kind) for obj in context.kube.items(kind, context.settings.watch_namespace or ""))
    except ApiError as error:
        if not (error.code == 404 and kind.optional):
            raise


def _awaits_answer(obj: View, settings: DashboardSettings) -> bool:
    if obj.kind == VPA:  # Its older CRDs prune observedGeneration.
        return settings.serves_vpa(VpaView(obj.raw)) and not obj.status
    return not obj.is_observed
