"""Passes: their order, their markers, their races and what they collect."""

import logging
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from ebbtide.common.errors import BadInput
from ebbtide.install import installer
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import POD
from ebbtide.resources.kinds import CHECKPOINT, VPA
from ebbtide.resources.sizing.view import CheckpointView
from ebbtide.runtime import apply, hints
from tests.controllers.sizing.fleet import DEFINITIONS
from tests.support.commands import serving
from tests.support.proxy import Answer
from tests.support.waiting import TIMEOUT, until


def is_checkpoint_write(request):
    return request.method in ("POST", "PATCH") and "sizingcheckpoints" in request.path


def stored_samples():
    return REGISTRY.get_sample_value("ebbtide_sizing_samples_total", {"kind": "cpu"}) or 0


def race(fleet, proxy, *, has_checkpoint, same_sample):
    """One invocation reads, another runs from start to end, and only then does the first write.

    Returns the samples that there were, those in the checkpoint, and those that the metric counted.
    """
    fleet.add()
    counted_before = stored_samples()
    if has_checkpoint:
        fleet.use(0)
        fleet.run_pass()

    def overtake(request):
        if not same_sample:
            fleet.use(2, "2")
        fleet.run_pass()

    fleet.use(1, "1")
    held = proxy.once(is_checkpoint_write, overtake)
    fleet.run_pass()
    assert held
    return has_checkpoint + 2 - same_sample, fleet.histories()["main"].count, stored_samples() - counted_before


@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.parametrize("same_sample", [False, True])
def test_an_overtaken_invocation_loses_no_sample_and_counts_none_twice(fleet, proxy, has_checkpoint, same_sample):
    given, stored, counted = race(fleet, proxy, has_checkpoint=has_checkpoint, same_sample=same_sample)
    assert given == stored == counted
    assert fleet.recommended()["main"]["cpu"] == ("1168m" if same_sample else "2406m")


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_that_race_loses_a_sample_without_the_version_check(fleet, proxy, monkeypatch, has_checkpoint):
    guarded = apply._send

    def unguarded(kube, write):
        return kube.apply(write.ref, write.body) if write.ref.kind == CHECKPOINT else guarded(kube, write)

    monkeypatch.setattr(apply, "_send", unguarded)
    given, stored, _ = race(fleet, proxy, has_checkpoint=has_checkpoint, same_sample=False)
    assert stored == given - 1


def test_that_race_counts_a_sample_twice_without_the_tracks(fleet, proxy, monkeypatch):
    whole = CheckpointView.histories

    def forgetful(*args):
        return {name: replace(history, tracks={}) for name, history in whole(*args).items()}

    monkeypatch.setattr(CheckpointView, "histories", forgetful)
    given, stored, _ = race(fleet, proxy, has_checkpoint=True, same_sample=True)
    assert stored == given + 1


def test_a_write_whose_answer_is_lost_counts_once(fleet, proxy):
    fleet.add()
    fleet.use(0)
    proxy.once(is_checkpoint_write, lambda request: Answer(504, after=True))
    fleet.resync()
    with pytest.raises(Exception, match="504"):
        fleet.dispatch(fleet.markers[0])
    fleet.finish()
    assert (fleet.histories()["main"].count, list(fleet.recommended())) == (1, ["main"])


def test_workers_of_several_invocations_that_all_write_at_once_keep_exact_counts(fleet, proxy):
    names = [f"app-{number}" for number in range(4)]
    for name in names:
        fleet.add(name, updatePolicy={"updateMode": "Off" if name == names[0] else "Initial"})
        fleet.use(0, pod=name)
    fleet.vpa("no-target", updatePolicy={"updateMode": "Off"})
    fleet.vpa("not-ours", recommenders=None)
    together, counted_before = threading.Barrier(3 * len(names), timeout=TIMEOUT), stored_samples()

    def gather(request):
        if is_checkpoint_write(request):
            together.wait()

    proxy.intercept = gather
    fleet.resync()
    with ThreadPoolExecutor(3) as invocations:
        list(invocations.map(fleet.dispatch, [fleet.markers.pop()] * 3))
    assert [fleet.histories(name)["main"].count for name in names] == [1] * 4
    assert stored_samples() - counted_before == 4
    fleet.resync()
    (family,) = [family for family in REGISTRY.collect() if family.name == "ebbtide_sizing_vpas"]
    assert {tuple(sample.labels.values()): sample.value for sample in family.samples} == {
        ("Off", "true", "true", "false"): 1,
        ("Initial", "true", "true", "false"): 3,
        ("Off", "false", "false", "true"): 1,
    }


def test_with_slow_writes_the_stalest_go_first_the_rest_by_marker_and_orphans_are_collected(fleet, bare, proxy):
    for name in ("c", "a", "b"):
        fleet.add(name)
        fleet.use(0, pod=name)
        fleet.run_pass()
    fleet.add("idle")
    bare.create(CHECKPOINT, "orphan", spec={"histories": "{}"})
    for name in "abc":
        fleet.use(1, pod=name)
    fleet.restart(update_worker_count=1, checkpoints_timeout=0.01, checkpoints_gc_interval=0)
    proxy.intercept = lambda request: time.sleep(0.02 * (request.method != "GET"))
    fleet.resync()
    steps = []
    while fleet.markers:
        proxy.requests.clear()
        fleet.step()
        steps.append([request.path.rpartition("/")[2] for request in proxy.requests if is_checkpoint_write(request)])
        assert bare.get(CHECKPOINT, "orphan") is None
    assert [name for step in steps for name in step] == ["c", "a", "b"]
    assert max(map(len, steps)) < 3


def test_slow_vpas_with_nothing_to_store_do_not_hold_an_invocation_past_its_time(fleet, proxy):
    for name in "abcd":
        fleet.vpa(name)
    fleet.restart(update_worker_count=1, checkpoints_timeout=0.01)
    proxy.intercept = lambda request: time.sleep(0.02 * (request.method != "GET"))
    fleet.resync()
    fleet.step()
    assert len(proxy.writes()) <= 2
    fleet.finish()
    assert len(proxy.writes()) == 4


@pytest.mark.parametrize(("is_warm", "interval", "lists"), [(True, 60, 1), (False, 60, 4), (True, 1e-6, 4)])
def test_a_process_lists_a_namespace_once_for_all_steps_until_the_next_pass_is_due(
    fleet, proxy, is_warm, interval, lists
):
    settings = {"update_worker_count": 1, "checkpoints_timeout": 1e-9, "recommender_interval": interval}
    for name in "abcd":
        fleet.add(name)
        fleet.use(0, pod=name)
    fleet.restart(**settings)
    fleet.resync()
    proxy.requests.clear()
    while fleet.markers:
        fleet.step()
        if not is_warm:
            fleet.restart(**settings)
    reads = Counter(request.path for request in proxy.requests if request.method == "GET")
    assert [count for path, count in reads.items() if "checkpoints" not in path] == [lists] * 4
    assert [fleet.histories(name)["main"].count for name in "abcd"] == [1] * 4


def test_usage_that_one_step_could_not_list_is_listed_again_by_the_next(fleet, proxy):
    for name in "abc":
        fleet.add(name)
        fleet.use(0, pod=name)
    fleet.restart(update_worker_count=1, checkpoints_timeout=1e-9, recommender_interval=60)
    failed = proxy.once(lambda request: "metrics.k8s.io" in request.path, lambda request: Answer(503))
    fleet.run_pass()
    assert failed
    assert [bool(fleet.histories(name)) for name in "abc"] == [False, True, True]


def marker_from(seconds_ago, namespace):
    return hints.Resume("sizing", namespace, "round", {"round": time.time() - seconds_ago}).event()


def test_of_passes_that_have_queued_up_only_the_first_is_run(fleet, bare):
    fleet.add()
    for minute, marker in enumerate([marker_from(age, bare.namespace) for age in (180, 120, 1)]):
        fleet.use(minute)
        fleet.dispatch(marker)
    assert fleet.histories()["main"].count == 1
    fleet.dispatch(marker_from(0, bare.namespace))
    assert fleet.histories()["main"].count == 2


def test_a_lasting_fault_is_retried_only_while_the_pass_is_fresh(fleet, bare, proxy):
    fleet.add()
    proxy.intercept = lambda request: Answer(503) if "/deployments" in request.path else None
    with pytest.raises(ApiError):
        fleet.dispatch(marker_from(0, bare.namespace))
    fleet.dispatch(marker_from(60, bare.namespace))


def test_a_status_is_not_replaced_by_one_from_an_older_checkpoint(fleet, bare, proxy):
    """Another invocation stores the first sample between this one's two lists, and then the pod goes."""
    fleet.add()
    fleet.use(0)
    earlier, lists = marker_from(1, bare.namespace), []

    def is_second_list(request):
        lists.append(request)
        return len(lists) == 2

    def overtake(request):
        fleet.dispatch(earlier)
        bare.delete(POD)

    proxy.once(is_second_list, overtake)
    fleet.dispatch(marker_from(0, bare.namespace))
    assert list(fleet.recommended()) == ["main"]


def test_a_pass_that_a_later_one_has_overtaken_ends_and_a_forged_one_is_refused(fleet, bare, proxy):
    fleet.add()
    fleet.use(0)
    fleet.resync()
    late = fleet.markers.pop()
    fleet.run_pass()
    fleet.use(1)
    proxy.requests.clear()
    fleet.dispatch(late)
    with pytest.raises(BadInput, match="future"):
        fleet.dispatch(hints.Resume("sizing", bare.namespace, "round", {"round": time.time() + 86400}).event())
    fleet.restart(recommender_interval=3600)
    fleet.resync()
    assert (proxy.writes(), list(fleet.markers)) == ([], [])


def test_only_a_checkpoint_whose_vpa_is_surely_gone_is_collected(fleet, bare, proxy):
    fleet.vpa("theirs", recommenders=[{"name": "another"}])
    for name in ("theirs", "back", "gone"):
        bare.create(CHECKPOINT, name, spec={"histories": "{}"})
    fleet.run_pass()
    assert len(bare.all(CHECKPOINT)) == 3
    fleet.restart(checkpoints_gc_interval=0)
    proxy.once(lambda request: request.path.endswith("/back"), lambda request: fleet.vpa("back") and None)
    fleet.run_pass()
    assert [each["metadata"]["name"] for each in bare.all(CHECKPOINT)] == ["back", "theirs"]


def test_reads_are_shared_by_the_vpas_of_a_namespace_and_the_log_is_quiet(fleet, proxy, caplog):
    for name in "abcde":
        fleet.add(name)
        fleet.use(0, pod=name)
    fleet.resync()
    proxy.requests.clear()
    with caplog.at_level(logging.INFO, "ebbtide"):
        fleet.finish()
    assert {each.msg for each in caplog.records} == {"event"}
    reads = [request.path for request in proxy.requests if request.method == "GET"]
    assert (len(reads), len(set(reads)), len(proxy.writes())) == (6, 6, 10)


def test_a_cluster_without_the_vpa_is_quiet_and_is_served_once_it_has_it(fleet, bare, undefine, caplog):
    undefine()
    flags = "--concerns=sizing", "--sweep-interval=0.2", f"--watch-namespace={bare.namespace}"
    with caplog.at_level(logging.WARNING):
        fleet.resync()
    assert (list(fleet.markers), caplog.records) == ([], [])
    with serving(bare.site.account, bare.folder, *flags) as server:
        until(lambda: server.get("/readyz").status == 200 and server.metric("ebbtide_events_total") > 2)
        assert server.metric("ebbtide_markers_total") == 0
        assert {line["level"] for line in server.lines()} == {"info"}
        installer.apply(bare.kube, DEFINITIONS)
        fleet.add()
        fleet.use(0)
        until(fleet.recommended, server.log.read_text)
        assert bare.get(VPA)["status"]["observedGeneration"] == 1
