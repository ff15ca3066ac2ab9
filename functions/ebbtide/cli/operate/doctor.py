"""Checks an installation, and says what to do about each fault."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import click
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from ebbtide.cli import options
from ebbtide.cli.output import columns, report
from ebbtide.common.errors import EbbtideError, root_cause
from ebbtide.common.times import format_duration, parse_time
from ebbtide.controllers import registry
from ebbtide.controllers.sizing.survey import is_ours
from ebbtide.dashboard.settings import DashboardSettings
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import manifests, rights
from ebbtide.kube import kubeconfig
from ebbtide.kube.discovery import UnknownKind, find_kind
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import EVENT, Kind
from ebbtide.kube.objects import Obj, compact, dig, is_observed
from ebbtide.resources.kinds import CHECKPOINT, CLEANUP_POLICY, POD_METRICS, SCRATCH_POLICY, STACK, VPA, WORKSPACE
from ebbtide.runtime.controller import Context, watches_by_kind
from ebbtide.runtime.queues import open_queue

_SELF_REVIEW = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
# Sweeps that may pass before silence counts as a fault.
_PATIENCE = 3
_OUR_GROUPS = (STACK.group, WORKSPACE.group, CLEANUP_POLICY.group)
# A function answers each new spec of these in the status. An Update that waits for its turn has none yet.
_ANSWERED = (STACK, WORKSPACE, CLEANUP_POLICY, SCRATCH_POLICY, VPA)
_SETTINGS = ("queue", "concerns", "watch_namespace", "sweep_interval", "kubelet_access")
_SIZING = ("recommender_name", "ignored_vpa_object_namespaces")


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
        "unseen objects": partial(_unseen, context),
    }
    results = [_run(name, check) for name, check in checks.items()]
    rows = [[each["check"], "ok" if each["ok"] else "FAILED", each["detail"]] for each in results]
    report(output, {"checks": results}, lambda: columns([["CHECK", "RESULT", "DETAIL"], *rows]))
    if failed := [each["check"] for each in results if not each["ok"]]:
        raise EbbtideError(f"these checks failed: {', '.join(failed)}")


def _run(name: str, check: Callable[[], str]) -> Obj:
    try:
        return {"check": name, "ok": True, "detail": check()}
    except EbbtideError as error:
        return {"check": name, "ok": False, "detail": str(error)}


def _kinds(settings: DashboardSettings) -> list[Kind]:
    """All that the chosen functions read or write, less those of Kubernetes itself."""
    controllers = registry.chosen_for_events(settings)
    kinds = list(watches_by_kind(controllers))
    kinds += [CHECKPOINT, POD_METRICS] if VPA in kinds else []
    return [kind for kind in dict.fromkeys(kinds) if "." in kind.group]


def _definitions(context: Context[DashboardSettings]) -> str:
    """By discovery, which needs no rights. A cluster may do without the kinds of other products."""
    present, absent = [], []
    for kind in _kinds(context.settings):
        try:
            find_kind(context.kube, kind.api_version, kind.name)
            present.append(kind.name)
        except UnknownKind:
            if kind.group in _OUR_GROUPS:
                raise EbbtideError(f"{kind.plural}.{kind.group} is not installed; run `ebbtide install`") from None
            absent.append(kind.name)
    return ", ".join(present) + (f"; optional and absent: {', '.join(absent)}" if absent else "")


def _roles(settings: DashboardSettings, accounts: str | None) -> list[str]:
    roles = [each.name for each in registry.chosen_for_events(settings)]
    roles += ["webhook"] if "scratch" in roles else []
    roles += ["forwarder"] if accounts or settings.concerns == "all" else []
    return roles + (["token-review"] if accounts and not settings.watch_namespace else [])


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
    parts = [] if namespaced else [part for part, roles in rights.ACCOUNTS.items() if role in roles]
    names = [*(f"{manifests.NAME}-{part}" for part in parts), manifests.NAME]
    holders: dict[str, Obj] = {(user := f"system:serviceaccount:{accounts}:{name}"): {"user": user} for name in names}
    if role in parts:
        holders[f"the group {manifests.NAME}:{role}"] = {"groups": [f"{manifests.NAME}:{role}"]}
    return holders


def _needs(rules: list[Obj], settings: DashboardSettings) -> Iterator[Obj]:
    for rule in rules:
        resource, _, part = rule["resources"][0].partition("/")
        part = "proxy" if part == "stats" and settings.kubelet_access == "proxy" else part
        target = {"group": rule["apiGroups"][0], "resource": resource, "subresource": part}
        for name in rule.get("resourceNames", [""]):
            yield from (target | {"name": name, "verb": verb} for verb in rule["verbs"])


def _queue(settings: DashboardSettings) -> str:
    queue = open_queue(settings.queue)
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
    if (age := time.time() - at) > _PATIENCE * settings.sweep_interval:
        raise EbbtideError(f"{format_duration(age)} ago, so not even the sweep's timer arrives")
    return f"{format_duration(age)} ago"


def _last_action(context: Context[DashboardSettings]) -> str:
    """Functions at rest leave no trace, so without a host to ask, this can only inform."""
    try:
        events = context.kube.items(EVENT, context.settings.watch_namespace or "", fields="source=ebbtide")
        last = max((event["lastTimestamp"] for event in events), default=None)
    except ApiError as error:
        if error.code != 403:
            raise
        return "not checked: give --url"
    acted = f"last acted {format_duration(time.time() - parse_time(last))} ago" if last else "have not acted lately"
    return f"the functions {acted}; --url gives a host's last event"


def _unseen(context: Context[DashboardSettings]) -> str:
    """Shows that events do not arrive, wherever the functions run."""
    overdue = time.time() - _PATIENCE * context.settings.sweep_interval
    for kind in (kind for kind in _kinds(context.settings) if kind in _ANSWERED):
        for obj in _objects(context, kind):
            if _awaits_answer(kind, obj, context.settings) and _spec_changed_at(obj) < overdue:
                raise EbbtideError(f"no function has seen the present spec of {kind.ref_to(obj)}; are events arriving?")
    return "none is overdue"


def _objects(context: Context[DashboardSettings], kind: Kind) -> Iterator[Obj]:
    try:
        yield from context.kube.items(kind, context.settings.watch_namespace or "")
    except ApiError as error:
        if not (error.code == 404 and kind.optional):
            raise


def _awaits_answer(kind: Kind, obj: Obj, settings: DashboardSettings) -> bool:
    if kind == VPA:  # Its older CRDs prune observedGeneration.
        return is_ours(obj, settings) and not obj.get("status")
    return not is_observed(obj)


def _spec_changed_at(obj: Obj) -> float:
    changes = [
        entry.get("time") for entry in obj["metadata"].get("managedFields", ()) if dig(entry, "fieldsV1", "f:spec")
    ]
    return parse_time(max(filter(None, changes), default=obj["metadata"]["creationTimestamp"]))
