"""The policies in infra/, run by `serve` with no rights but its own and those in their files."""

import time
from pathlib import Path

import pytest

from ebbtide.common.documents import read_file
from ebbtide.common.times import format_time
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, POD, SECRET, Kind
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.kinds import CLEANUP_POLICY, STACK, UPDATE, WORKSPACE
from tests.support.litter import ENDPOINT, define, gc, left, make_pod, policy

POLICIES = Path(__file__).parents[3] / "infra/policies"
JOB = Kind("batch/v1", "Job", "jobs")


@pytest.fixture
def cleaned_by(live):
    """Applies a file, narrowed to the test's namespace, and waits for the passes."""
    made = []

    def apply(name, **changes):
        for _, obj in read_file(POLICIES / f"{name}.yaml"):
            kind = CLUSTER_ROLE if obj["kind"] == CLUSTER_ROLE.name else CLEANUP_POLICY
            if kind == CLEANUP_POLICY:
                here = {"janitor": {"includeNamespaces": [live.namespace]}}
                here = here if "janitor" in obj["spec"] else {"target": {"namespaces": [live.namespace]}}
                obj["spec"] = merge(merge(obj["spec"], here | {"interval": "1s"}), changes)
            made.append(kind.ref_to(live.kube.create(kind, obj)))
        policies = [ref for ref in made if ref.kind == CLEANUP_POLICY]
        live.until(lambda: all(conditions.holds(live.kube.get(ref), "Ready") for ref in policies))

    yield apply
    for ref in made:
        live.kube.request("DELETE", ref.path)


def aged(**spec):
    """A creation time cannot be set, so the policy's age is lowered to one that the objects have."""
    time.sleep(1.1)
    return {"when": {"olderThan": "1s"}} | spec


def test_cilium_endpoints(live, cleaned_by):
    define(live.kube, ENDPOINT)
    live.create(ENDPOINT, "gone")
    for phase in ("Pending", "Running", "Succeeded", "Failed"):
        pod = make_pod(live, phase.lower(), status={"phase": phase})
        live.create(ENDPOINT, f"of-{phase.lower()}", {"ownerReferences": [POD.owner_reference(pod)]})
    other = CONFIG_MAP.owner_reference(live.create(CONFIG_MAP, "other"))
    live.create(ENDPOINT, "of-another-kind", {"ownerReferences": [other]})
    cleaned_by("cilium-endpoints", **aged())
    assert left(live, ENDPOINT) == ["of-another-kind", "of-pending", "of-running"]


def test_finished_and_evicted_pods(live, cleaned_by):
    job = live.create(JOB, "job", spec={"suspend": True, "template": job_template()})
    of_job = {"ownerReferences": [JOB.owner_reference(job, controller=False)]}
    later = [{"type": "Ready", "status": "False", "lastTransitionTime": format_time(time.time() + 3600)}]
    make_pod(live, "done", status={"phase": "Succeeded"})
    make_pod(live, "evicted", of_job, {"phase": "Failed", "reason": "Evicted"})
    make_pod(live, "just-ended", status={"phase": "Failed", "conditions": later})
    make_pod(live, "of-a-job", of_job, {"phase": "Succeeded"})
    make_pod(live, "running", status={"phase": "Running"})
    cleaned_by("finished-pods", **aged())
    assert left(live, POD) == ["just-ended", "of-a-job", "running"]


def job_template():
    return {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "i"}]}}


def test_finished_jobs(live, cleaned_by):
    def make_job(name, days_ago, **spec):
        job = live.create(JOB, name, spec={"managedBy": "example.invalid/none", "template": job_template()} | spec)
        if days_ago is not None:
            when = format_time(time.time() - days_ago * 86400)
            states = [{"type": t, "status": "True", "lastTransitionTime": when} for t in ("FailureTarget", "Failed")]
            live.kube.patch(JOB.ref_to(job), {"status": {"startTime": when, "conditions": states}}, "status")

    make_job("long-ago", 2)
    make_job("recent", 0.5)
    make_job("running", None)
    make_job("with-ttl", 2, ttlSecondsAfterFinished=10**7)
    cleaned_by("finished-jobs")
    assert left(live, JOB) == ["recent", "running", "with-ttl"]


@pytest.mark.long
def test_our_own_leftovers(live, cleaned_by):
    for name in ("owned", "orphaned"):
        live.stack(name)
        live.ended(name=name)
    live.create(UPDATE, "by-hand", spec={"workspaceName": "owned", "stackName": "dev", "type": "preview"})
    live.until(lambda: "Plan" in str(found := live.get(UPDATE, "by-hand")) and not found["metadata"].get("labels"))
    live.delete(STACK, "orphaned", "Orphan")
    live.gone(STACK, "orphaned")
    cleaned_by("ebbtide-leftovers", **aged())
    assert left(live, WORKSPACE) == ["owned"]
    assert live.get(UPDATE, "by-hand") is None
    assert live.get(UPDATE, live.get(STACK, "owned")["status"]["lastUpdate"]["name"])

    everything = policy(live, target={"kind": "Secret"}, when={"orphanOf": None, "olderThan": "1s"})
    gc(live, everything)
    assert {names.state_secret(name, "dev") for name in ("owned", "orphaned")} <= set(left(live, SECRET))


def test_the_janitor(live, cleaned_by):
    live.create(CONFIG_MAP, "expired", {"annotations": {"janitor/expires": "2020-01-31T18:00"}})
    live.create(CONFIG_MAP, "plain")
    cleaned_by("janitor", dryRun=False)
    assert left(live) == ["plain"]


def test_without_the_rights_a_policy_is_stalled_with_the_missing_one(live):
    live.kube.create(CLEANUP_POLICY, policy(live, target={"kind": "Service"}, interval="1s"))
    live.until(lambda: 'cannot list resource "services"' in str(live.get(CLEANUP_POLICY, live.namespace)))
    assert live.condition("Stalled", name=live.namespace, kind=CLEANUP_POLICY).reason == "Forbidden"
