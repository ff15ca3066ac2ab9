"""A pass goes on through markers, and there is only ever one for a policy."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.common.times import parse_time
from ebbtide.kube.kinds import CONFIG_MAP, EVENT
from ebbtide.resources.kinds import CLEANUP_POLICY
from ebbtide.runtime import hints
from tests.support.litter import Stepper, left, litter, make_pod
from tests.support.proxy import Answer


def deletes(proxy):
    return [request for request in proxy.requests if request.method == "DELETE"]


def events_of(world):
    return list(world.kube.items(EVENT, "default", fields=f"involvedObject.name={world.namespace}"))


def test_each_invocation_leaves_a_marker_and_the_last_reports(bare, stepper):
    litter(bare, 7)
    make_pod(bare, "o03")
    stepper.start_deleting(pageSize=3, interval="1h")
    stepper.step()
    (data,) = [marker.get_data() for marker in stepper.markers]
    assert (data["name"], data["progress"]["sweep"]) == (
        bare.namespace,
        stepper.status()["currentSweep"]["progress"]["sweep"],
    )
    assert data["progress"]["token"]
    assert (data["progress"]["tally"]["scanned"], len(left(bare))) == (3, 4)

    last = stepper.finish()
    assert (last["scanned"], last["matched"], last["deleted"], last["skipped"]) == (7, 6, 6, {"OwnerExists": 1})
    assert left(bare) == ["o03"]
    assert [event["message"] for event in events_of(bare)] == [
        "Scanned 7, matched 6, deleted 6. Skipped: OwnerExists 1."
    ]
    assert [timer.get_data()["due"] for timer in stepper.timers] == [parse_time(last["finishedAt"]) + 3600]


def test_between_passes_nothing_is_written(bare, proxy, stepper):
    stepper.start()
    marker = stepper.step()
    proxy.requests.clear()
    stepper.tick()
    stepper.dispatch(marker)
    stepper.dispatch(hints.Resync().event())
    assert (proxy.writes(), list(stepper.markers), len(stepper.timers)) == ([], [], 1)


def test_when_time_runs_out_inside_a_page_the_next_invocation_does_the_rest(bare, proxy):
    litter(bare, 5)
    stepper = Stepper(bare, proxy.kubeconfig, cleanup_time=0.000001)
    stepper.start(pageSize=3, dryRun=True)
    assert stepper.step().get_data()["progress"]["step"] == 1
    assert stepper.markers[0].get_data()["progress"]["after"] == f"{bare.namespace}/o00"
    last = stepper.finish()
    assert (last["scanned"], last["matched"], len(set(last["examples"])), len(left(bare))) == (5, 5, 5, 5)


def test_replicas_that_all_get_every_tick_and_marker_make_one_pass(bare, proxy):
    litter(bare, 12)
    first, *_ = replicas = [Stepper(bare, proxy.kubeconfig) for _ in range(4)]
    first.start(pageSize=2, maxDeletes=9)
    delivered = []
    with ThreadPoolExecutor(4) as pool:
        while fresh := [replica.markers.popleft() for replica in replicas if replica.markers]:
            assert len(fresh) == 1
            delivered.extend(fresh)
            list(pool.map(lambda replica: [*map(replica.dispatch, delivered), replica.tick()], replicas))
    last = first.status()["lastSweep"]
    assert (last["scanned"], last["deleted"], last["skipped"], len(deletes(proxy))) == (12, 9, {"MaxDeletes": 3}, 9)


def test_a_pass_whose_marker_is_lost_is_taken_over_where_it_stood(bare, proxy):
    litter(bare, 6)
    stepper = Stepper(bare, proxy.kubeconfig, cleanup_lease=3)
    stepper.start_deleting(pageSize=2)
    stepper.step()
    lost = stepper.markers.pop()
    stepper.tick()
    assert not stepper.markers
    bare.until(lambda: stepper.tick() or stepper.markers)
    stepper.step()
    stepper.dispatch(lost)
    last = stepper.finish()
    assert (last["sweep"], last["scanned"], len(deletes(proxy))) == (lost.get_data()["progress"]["sweep"], 6, 6)


def test_an_invocation_that_was_taken_over_stops_before_it_deletes(bare, proxy):
    litter(bare, 4)
    slow, other = Stepper(bare, proxy.kubeconfig, cleanup_lease=1), Stepper(bare, bare.site.cluster.kubeconfig)
    slow.start_deleting(pageSize=2)

    def take_over(request):
        bare.until(lambda: other.tick() or other.markers)
        other.step()

    proxy.once(lambda request: request.path.endswith("/pods"), take_over)
    slow.step()
    assert (deletes(proxy), list(slow.markers)) == ([], [])
    assert other.finish()["deleted"] == 4


@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_a_policy_that_changes_during_a_page_stops_its_pass_within_a_batch(bare, proxy, stepper, change):
    litter(bare, 40)
    stepper.start_deleting()

    def interfere(request):
        if change == "edited":
            bare.patch(CLEANUP_POLICY, bare.namespace, spec={"dryRun": True})
        else:
            bare.delete(CLEANUP_POLICY, bare.namespace)

    proxy.once(lambda request: request.method == "DELETE", interfere)
    stepper.step()
    assert (len(left(bare)), list(stepper.markers)) == (15, [])
    if change == "edited":
        stepper.tick()
        assert (stepper.finish()["matched"], len(left(bare))) == (15, 15)
    assert "Interrupted" in {event["reason"] for event in events_of(bare)}


def test_a_new_label_on_the_policy_does_not_stop_its_pass(bare, proxy, stepper):
    litter(bare, 3)
    stepper.start()
    label = {"labels": {"team": "tide"}}
    proxy.once(
        lambda r: r.method == "DELETE", lambda _: bare.patch(CLEANUP_POLICY, bare.namespace, metadata=label) and None
    )
    assert stepper.finish()["deleted"] == 3


def test_a_forged_marker_cannot_lift_max_deletes(bare, stepper):
    litter(bare, 6)
    stepper.start_deleting(pageSize=2, maxDeletes=3)
    stepper.step()
    progress = stepper.markers.pop().get_data()["progress"]
    with pytest.raises(BadInput, match=r"data\.progress\.step"):
        stepper.dispatch(hints.Resume("cleanup", "", bare.namespace, progress | {"step": "next"}).event())
    stepper.dispatch(hints.Resume("cleanup", "", bare.namespace, progress | {"tally": {}}).event())
    stepper.finish()
    assert len(left(bare)) == 3


def test_a_delete_whose_answer_is_lost_counts_against_max_deletes(bare, proxy, stepper):
    litter(bare, 5)
    proxy.intercept = lambda request: Answer(504, after=True) if request.method == "DELETE" else None
    stepper.start(maxDeletes=2)
    assert (stepper.finish()["failed"], len(left(bare))) == (2, 3)


def test_a_429_pauses_the_pass_through_a_marker_and_loses_no_object(bare, proxy, stepper):
    litter(bare, 3)
    stepper.start_deleting()
    proxy.once(
        lambda r: r.method == "DELETE" and r.path.endswith("o01"), lambda _: Answer(429, headers={"Retry-After": "3"})
    )
    began = time.time()
    stepper.step()
    due = stepper.markers[0].get_data()["due"]
    assert due > began + 2.5
    time.sleep(max(0, due - time.time()))
    assert (stepper.finish()["scanned"], left(bare)) == (3, [])


def test_a_list_that_keeps_failing_ends_the_pass_with_the_cause(bare, proxy, stepper):
    litter(bare, 1)
    failure = Answer(500, {"message": "etcd is on fire"})
    proxy.intercept = lambda request: failure if request.path == CONFIG_MAP.path(bare.namespace) else None
    stepper.start()
    stepper.finish()
    assert stepper.condition("Stalled").reason == "ListFailed"
    assert "etcd is on fire" in stepper.condition("Ready").message


@pytest.mark.parametrize(
    ("spec", "reason", "named"),
    [
        ({"interval": "0s"}, "SpecInvalid", "spec.interval"),
        ({"when": {"orphanOf": None}}, "SpecInvalid", "spec.when"),
        ({"when": {"olderThan": "a week"}}, "SpecInvalid", "spec.when.olderThan"),
        ({"when": {"olderThen": "1w"}}, "SpecInvalid", "spec.when.olderThen: unknown field"),
        ({"dryrun": True}, "SpecInvalid", "spec.dryrun: unknown field"),
        ({"when": {"expression": "data.["}}, "SpecInvalid", "spec.when.expression"),
        ({"target": {"labelSelector": "a b c"}}, "SpecInvalid", "unable to parse requirement"),
        ({"target": {"kind": "configmaps"}}, "UnknownKind", "did you mean ConfigMap?"),
        ({"when": {"orphanOf": {"apiVersion": "nothing.example/v1"}}}, "UnknownKind", "spec.when.orphanOf"),
    ],
)
def test_a_bad_policy_is_stalled_with_the_cause_and_deletes_nothing(bare, stepper, spec, reason, named):
    litter(bare, 1)
    stepper.start(**spec)
    while stepper.markers:
        stepper.step()
    stalled = stepper.condition("Stalled")
    assert (stalled.reason, named in stalled.message, left(bare)) == (reason, True, ["o00"]), stalled
    assert [event["type"] for event in events_of(bare)] == ["Warning"]
