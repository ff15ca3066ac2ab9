import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.controllers.sizing import decide, status
from ebbtide.controllers.sizing.observed import Observed
from ebbtide.controllers.sizing.sources import samples
from ebbtide.controllers.sizing.sources.once import Once
from ebbtide.controllers.sizing.sources.pods import Index, Oom, Pod, evictions
from ebbtide.controllers.sizing.sources.samples import Sample
from ebbtide.controllers.sizing.status import recommendation
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.selectors import parse_selector, selector_of
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning
from ebbtide.resources.sizing.view import CheckpointView, VpaView

NOW, GI = 1_700_000_000, 2**30


def vpa(*policies, **spec):
    opted_in = {"vpa-post-processor.kubernetes.io/main_integerCPU": "true"}
    metadata = {"namespace": "n", "name": "v", "generation": 1, "annotations": opted_in}
    return VpaView({"metadata": metadata, "spec": {"resourcePolicy": {"containerPolicies": list(policies)}} | spec})


def pod(name="a", container="main", **labels):
    return Pod(name, labels, "node", True, False, {container: {}}, ())


def used(at=NOW, **settings):
    history = History.new(AllSettings(**settings))
    history.add_cpu("a", at, 500)
    history.add_memory("a", at, GI)
    return history


@pytest.mark.parametrize(
    ("policies", "settings", "target"),
    [
        ([{"containerName": "main", "controlledResources": ["cpu"]}], {}, {"cpu": "587m"}),
        ([{"containerName": "*", "minAllowed": {"cpu": 2, "memory": "2Gi"}}], {}, {"cpu": "2", "memory": "2Gi"}),
        (
            [{"containerName": "main"}, {"containerName": "*", "mode": "Off"}],
            {},
            {"cpu": "587m", "memory": "1238659775"},
        ),
        ([], {"round_cpu_millicores": 100, "round_memory_bytes": 2**28}, {"cpu": "600m", "memory": "1280Mi"}),
        ([], {"cpu_integer_post_processor_enabled": True}, {"cpu": "1", "memory": "1238659775"}),
        (
            [{"containerName": "*", "maxAllowed": {"cpu": "300m"}}],
            {"container_recommendation_max_allowed_cpu": "100m", "container_recommendation_max_allowed_memory": "1Gi"},
            {"cpu": "300m", "memory": "1Gi"},
        ),
    ],
)
def test_policies_and_settings_shape_the_target(policies, settings, target):
    found = recommendation(vpa(*policies), {"main": used(**settings)}, ["main"], AllSettings(**settings))
    assert found["containerRecommendations"][0]["target"] == target


@pytest.mark.parametrize(
    ("settings", "served"),
    [
        ({}, ["ebbtide"]),
        ({"recommender_name": "default"}, [None, "default"]),
        ({"recommender_name": "*"}, [None, "default", "ebbtide"]),
        ({"ignored_vpa_object_namespaces": "m, n"}, []),
    ],
)
def test_which_vpas_are_served(settings, served):
    named = {name: vpa(recommenders=name and [{"name": name}]) for name in (None, "default", "ebbtide")}
    assert [name for name, each in named.items() if AllSettings(**settings).serves_vpa(each)] == served


@pytest.mark.parametrize(
    ("text", "matched"),
    [("app=x", "ab"), ("app==x,tier", "b"), ("app in (x, y),!tier", "ac"), ("app!=x", "cd"), ("app notin (y)", "abd")],
)
def test_selectors(text, matched):
    index = Index([pod("a", app="x"), pod("b", app="x", tier="1"), pod("c", app="y"), pod("d")])
    assert "".join(each.name for each in index.matching(parse_selector(text))) == matched


@pytest.mark.parametrize("text", ["a in (b", "!a=b", "a>1", "a b"])
def test_a_bad_selector_matches_nothing(text):
    with pytest.raises(BadInput):
        parse_selector(text)


def test_a_kill_alone_recommends_memory_by_the_policys_bump_and_no_cpu():
    histories, policy = {}, vpa({"containerName": "*", "oomBumpUpRatio": "2"})
    decide.add_samples(policy, histories, Observed(pods=[pod()], ooms=[("a", Oom("main", NOW, GI))]), Tuning(), NOW)
    assert histories["main"].tracks["a"].peak == 2 * GI
    assert list(
        recommendation(policy, histories, ["main"], AllSettings())["containerRecommendations"][0]["target"]
    ) == ["memory"]


def test_former_pods_and_containers_are_forgotten_in_time():
    histories = {"main": used(NOW - 30 * DAY), "renamed": used(NOW - 7 * DAY), "long-gone": used(NOW - 8 * DAY)}
    decide.add_samples(
        vpa(), histories, Observed(pods=[pod("b")], samples=[Sample("b", "main", "cpu", NOW, 1)]), Tuning(), NOW
    )
    assert {name: list(history.tracks) for name, history in histories.items()} == {"main": ["b"], "renamed": []}


@pytest.mark.parametrize(("idle_days", "sample_age", "count"), [(7, 0, 2), (8, 0, 1), (8, 2 * DAY, 1), (8, None, 1)])
def test_a_history_that_has_expired_lasts_until_a_new_sample_and_lends_it_no_confidence(idle_days, sample_age, count):
    histories = {"main": used(then := NOW - idle_days * DAY)}
    given = [] if sample_age is None else [Sample("a", "main", "cpu", NOW - sample_age, 1)]
    decide.add_samples(vpa(), histories, Observed(pods=[pod()], samples=given), Tuning(), NOW)
    assert (histories["main"].count, histories["main"].first) == (
        count,
        NOW if (idle_days, sample_age) == (8, 0) else then,
    )


def test_a_crd_that_prunes_the_observed_generation_causes_no_further_write():
    given = {"main": used()}, Observed(pods=[pod()]), AllSettings()
    (write,) = status.report(vpa(), *given, NOW)
    del write.body["observedGeneration"]
    assert status.report(vpa().with_status(write.body), *given, NOW + 60) == []


def test_a_checkpoint_names_its_target_as_stored_ones_do_and_another_workload_does_not_get_its_history():
    def decided(name, app, checkpoint, at):
        sample = Sample("a", "main", "cpu", at, 1)
        observed = Observed(selector_of({"matchLabels": {"app": app}}), [pod()], [sample])
        decision = decide.decide(vpa(targetRef={"name": name}), checkpoint, {}, observed, AllSettings(), at, at)
        return CheckpointView(decision.checkpoint.body)

    first = decided("a", "a", None, NOW)
    assert first.annotations == {"ebbtide.dev/round": str(NOW), "ebbtide.dev/target": "a 80d48cad5b6af0ac"}
    later = [decided(name, app, first, NOW + 60) for name, app in ("aa", "ab", "ba", "bb")]
    assert [each.histories(Tuning())["main"].count for each in later] == [2, 2, 2, 1]


def test_workers_share_one_look_up_and_its_failure():
    asked = []

    def fetch(key):
        asked.append(key)
        time.sleep(0.05)
        raise EbbtideError("down")

    once = Once(fetch)
    assert not once.has_failed()
    with ThreadPoolExecutor(4) as workers:
        errors = [str(each.exception()) for each in [workers.submit(once, key) for key in "aaabab"]]
    assert (sorted(asked), errors, once.has_failed()) == (["a", "b"], ["down"] * 6, True)


def test_a_summary_with_parts_missing_gives_the_rest():
    at = "2023-11-14T22:13:20Z"
    containers = [
        {
            "name": "main",
            "cpu": {"time": at, "usageNanoCores": 1_500_001},
            "memory": {"time": at, "workingSetBytes": 0},
        },
        {"name": "new", "cpu": {"time": at}, "memory": None},
        7,
    ]
    summary = {"pods": [None, {"podRef": {"namespace": "n", "name": "a"}, "containers": containers}]}
    assert samples.from_summary(summary)["n", "a"] == [Sample("a", "main", "cpu", NOW, 2)]


@pytest.mark.parametrize(
    ("containers", "usage", "starved", "expected"),
    [
        ("a,b", "1Gi,2Gi", "memory", {"a": GI, "b": 2 * GI}),
        ("a,b", "1Gi,2Gi", "ephemeral-storage,memory", {"b": 2 * GI}),
        ("a,b", "1Gi,2Gi", "ephemeral-storage", {}),
        ("a,b", "1Gi", "memory", {}),
        ("", "", "memory", {}),
    ],
)
def test_an_eviction_for_memory_counts_for_each_container_over_its_request(containers, usage, starved, expected):
    annotations = {"offending_containers": containers, "offending_containers_usage": usage, "starved_resource": starved}
    event = {"metadata": {"annotations": annotations, "creationTimestamp": "2023-11-14T22:13:20Z"}}
    assert list(evictions(event)) == [Oom(name, NOW, used) for name, used in expected.items()]
