"""Cleanup, sizing and scratch go on from the middle of a pass that an earlier release began."""

import json

import pytest
from prometheus_client import REGISTRY

from ebbtide.controllers.scratch import eviction
from ebbtide.install import installer
from ebbtide.kube import conditions
from ebbtide.kube.kinds import CONFIG_MAP, POD, SECRET
from ebbtide.kube.objects import annotation, is_deleting, is_observed, secret_data
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, CLEANUP_POLICY, SCRATCH_POLICY, SCRATCH_PRESSURE, VPA
from ebbtide.resources.narrowing import LAST_APPLIED
from ebbtide.resources.scratch.schema import Policy
from ebbtide.resources.sizing.view import CheckpointView
from ebbtide.runtime.hints import Wake
from tests.controllers.scratch import builders
from tests.controllers.sizing.conftest import undefine  # noqa: F401
from tests.controllers.sizing.fleet import DEFINITIONS
from tests.formats.sample import each_sample
from tests.support.commands import kubectl
from tests.support.kubelets import Kubelet
from tests.support.litter import undo


@each_sample("cleanup")
def test_a_pass_keeps_its_place_its_counts_and_its_budget(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.create(CONFIG_MAP, "a", {"labels": {"litter": ""}})  # The pass is past this name.
    upgrade.start(kubeconfig=str(upgrade.site.cluster.kubeconfig))
    upgrade.deliver()
    last = upgrade.get(CLEANUP_POLICY, sample.name)["status"]["lastSweep"]
    began = sample.find(CLEANUP_POLICY, sample.name)["status"]["currentSweep"]
    assert (last["sweep"], last["startedAt"]) == (began["progress"]["sweep"], began["startedAt"])
    assert (last["scanned"], last["deleted"], last["skipped"], len(last["examples"])) == (5, 4, {"MaxDeletes": 1}, 5)
    assert [each["metadata"]["name"] for each in upgrade.all(CONFIG_MAP)] == ["a", "e"]


@each_sample("count")
def test_a_count_goes_on_from_what_it_had_found(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start(kubeconfig=str(upgrade.site.cluster.kubeconfig))
    upgrade.deliver()
    last = upgrade.get(CLEANUP_POLICY, sample.name)["status"]["lastSweep"]
    assert (last["skipped"], len(upgrade.all(CONFIG_MAP))) == ({"TooManyMatches": 4}, 4)


@each_sample("copies")
def test_a_copy_is_restored_and_one_that_is_past_its_time_goes(upgrade, sample):
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    upgrade.deliver()
    (kept,) = undo(upgrade, "history", f"--policy={sample.name}")
    assert (kept["object"], kept["dependents"], kept["by"]) == (f"Secret/{sample}/owner", 1, "the controller")
    undo(upgrade, "restore", f"--pass={kept['pass']}", f"--home-namespace={sample.name}")
    assert secret_data(upgrade.get(SECRET, "owner")) == {"word": b"tide"}
    assert upgrade.get(CONFIG_MAP, "owned")


@pytest.mark.usefixtures("undefine")
@each_sample("sizing")
def test_a_pass_ends_with_the_very_history_that_the_release_would_have_had(upgrade, sample):
    installer.apply(upgrade.kube, DEFINITIONS)
    upgrade.check_whole(upgrade.restore())
    upgrade.start()
    upgrade.deliver()
    assert {str(write.ref) for write in upgrade.writes if write.ref.kind == CHECKPOINT} == {
        f"SizingCheckpoint/{sample}/b"
    }
    # The release had given `a` the sample that `b` was still to get.
    theirs = CheckpointView(sample.find(CHECKPOINT, "a")).histories(Tuning())["main"]
    ours = CheckpointView(upgrade.get(CHECKPOINT, "b")).histories(Tuning())["main"]
    assert (ours.count, ours.tracks["b"].peak) == (4, 2**30)
    assert ours.save() == theirs.save() | {"tracks": {"b": theirs.save()["tracks"]["a"]}}
    for name in "ab":
        assert is_observed(vpa := upgrade.get(VPA, name))
        assert vpa["status"]["recommendation"] == sample.find(VPA, "a")["status"]["recommendation"]


@each_sample("scratch")
def test_a_pass_keeps_its_counts_and_relief_awaits_the_pod_and_goes_on_to_the_minimum(upgrade, sample):
    def stopping():
        upgrade.dispatch(Wake(eviction.NAME, "", full.name).event())
        return {pod["metadata"]["name"] for pod in upgrade.all(POD) if is_deleting(pod)}

    pool = {"pool": sample.name}
    with Kubelet(upgrade, f"{sample}-a", pool) as full, Kubelet(upgrade, f"{sample}-b", pool):
        upgrade.check_whole(upgrade.restore())
        for name, used in (("large", 400), ("medium", 350), ("small", 200)):
            full.stats[name] = builders.pod_stats(sample.find(POD, name)["metadata"]["uid"], used)
            upgrade.patch(POD, name, metadata=builders.CONTROLLED)
        upgrade.start(kubelet_ca=str(upgrade.site.cluster.ca_file))
        upgrade.deliver()
        status = upgrade.get(SCRATCH_POLICY, sample.name)["status"]
        assert (status["observedGeneration"], status["nodes"], full.tokens) == (2, 2, [])
        figure = {"policy": sample.name, "figure": "used"}
        assert REGISTRY.get_sample_value("ebbtide_scratch_bytes", figure) == 950 * builders.MI

        full.sample()
        assert stopping() == {"large"}
        full.finish("large")
        assert stopping() == set()
        full.sample()
        assert stopping() == {"medium"}  # The node is below the line by now, but not by the minimum reclaim.
        assert upgrade.get(SCRATCH_PRESSURE, full.name)["status"]["signals"] == ["allocatable"]


@each_sample("wide")
def test_policies_that_left_a_field_out_keep_their_meaning_and_none_can_be_widened(upgrade, sample):
    def apply(policy, *flags, **changes):
        manifest = json.loads(annotation(policy, LAST_APPLIED))
        return kubectl(upgrade.site, "apply", *flags, "-f-", manifest=manifest | {"spec": manifest["spec"] | changes})

    stored = {(ref.kind, ref.name): obj for ref, obj in upgrade.restore().items()}
    wide, narrow = stored[CLEANUP_POLICY, "wide"], stored[CLEANUP_POLICY, "narrow"]
    for side in ("--server-side=false", "--server-side"):  # As a GitOps tool would, with and without an edit.
        for policy in (wide, stored[CLEANUP_POLICY, "janitor"], stored[SCRATCH_POLICY, "wide"]):
            assert (apply(policy, side), apply(policy, side, interval="2h")) == ("", "")
        target = narrow["spec"]["target"] | {"labelSelector": None}
        assert "labelSelector: has no value" in apply(narrow, side, target=target)

    upgrade.create(CONFIG_MAP, "wide-litter")
    upgrade.start(kubeconfig=str(upgrade.site.cluster.kubeconfig))
    for name in ("emptied", "wide"):
        assert upgrade.get(CONFIG_MAP, "wide-litter")
        upgrade.dispatch(Wake("cleanup", "", name).event())
        upgrade.deliver()
    assert upgrade.get(CONFIG_MAP, "wide-litter") is None
    assert "namespaces: is empty" in conditions.find(upgrade.get(CLEANUP_POLICY, "emptied"), "Stalled").message
    scratch = Policy.of(upgrade.get(SCRATCH_POLICY, "wide"))
    assert (scratch.problem, scratch.selects({})) == ("", True)

    upgrade.delete(CLEANUP_POLICY, "wide")
    assert "namespaces: has no value" in apply(wide)
