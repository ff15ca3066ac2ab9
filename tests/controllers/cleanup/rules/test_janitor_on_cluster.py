"""kube-janitor's annotations, rules and flags, from the command line and on a schedule."""

import time

import pytest

from ebbtide.common.times import format_time
from ebbtide.kube.kinds import CONFIG_MAP, EVENT, NAMESPACE, SECRET, STATEFUL_SET, Kind
from tests.support.litter import gc, left, make_pod
from tests.support.proxy import Answer

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
PAST = {"janitor/expires": "2020-01-31"}
RULES = """\
rules:
  - id: spared
    resources: [configmaps]
    jmespath: metadata.labels.spared
    ttl: forever
  - id: temporary
    resources: ["*"]
    jmespath: starts_with(metadata.name, 'tmp-')
    ttl: 1s
  - id: unused-claims
    resources: [persistentvolumeclaims]
    jmespath: _context.pvc_is_not_mounted && _context.pvc_is_not_referenced
    ttl: 1s
"""


def annotated(world, name, annotations, kind=CONFIG_MAP):
    return world.create(kind, name, {"annotations": annotations})


def janitor(world, *flags, **options):
    return gc(world, "--janitor", f"--include-namespaces={world.namespace}", *flags, **options)


def with_rules(world):
    (file := world.folder / "rules.yaml").write_text(RULES)
    time.sleep(1.1)
    return f"--rules-file={file}"


def test_annotations_are_obeyed_and_a_bad_one_stops_nothing(bare):
    annotated(bare, "bad", {"janitor/ttl": "1 day"})
    annotated(bare, "expired", PAST, SECRET)
    annotated(bare, "old", {"janitor/ttl": "1s"})
    annotated(bare, "tmp-forever", {"janitor/ttl": "forever"})
    annotated(bare, "young", {"janitor/ttl": "1h"})
    bare.create(CONFIG_MAP, "tmp-ruled")
    bare.create(CONFIG_MAP, "tmp-spared", {"labels": {"spared": "yes"}})
    report = janitor(bare, with_rules(bare), "--once")
    assert (left(bare), left(bare, SECRET)) == (["bad", "tmp-forever", "tmp-spared", "young"], [])
    assert f"ConfigMap/{bare.namespace}/bad: janitor/ttl is '1 day'" in report["stderr"]
    told = {event["involvedObject"]["name"]: event["reason"] for event in bare.all(EVENT)}
    assert told == {"expired": "ExpiryTimeReached", "old": "TimeToLiveExpired", "tmp-ruled": "TimeToLiveExpired"}


def test_an_object_is_notified_once_before_its_deletion(bare):
    annotated(bare, "soon", {"janitor/expires": format_time(time.time() + 1800)})
    annotated(bare, "later", {"janitor/ttl": "2h"})
    flags = ["--delete-notification=3600", "--include-resources=configmaps"]
    assert janitor(bare, *flags, "--dry-run")["objects"][0]["outcome"] == "would notify"
    assert [janitor(bare, *flags)["notified"] for _ in range(2)] == [1, 0]
    assert bare.get(CONFIG_MAP, "soon")["metadata"]["annotations"]["janitor/notified"] == "yes"
    assert [event["reason"] for event in bare.all(EVENT)] == ["DeleteNotification"]


def test_exclusion_wins_and_the_variables_are_honoured(bare, monkeypatch):
    annotated(bare, "a", PAST)
    annotated(bare, "b", PAST, SECRET)
    assert janitor(bare, f"--exclude-namespaces={bare.namespace}")["matched"] == 0
    monkeypatch.setenv("EXCLUDE_RESOURCES", "events, Secrets")
    janitor(bare, "--include-resources=configmaps,secrets")
    assert (left(bare), left(bare, SECRET)) == ([], ["b"])
    assert "no resource configmap " in janitor(bare, "--include-resources=configmap", code=2)["stderr"]


def test_a_namespace_expires_too(bare):
    bare.patch(NAMESPACE, bare.namespace, metadata={"annotations": PAST})
    assert [each["object"] for each in janitor(bare)["objects"]] == [f"Namespace/{bare.namespace}"]


def test_only_claims_that_nothing_uses_go_even_if_a_pod_has_only_just_come(bare, proxy):
    def mount(claim):
        make_pod(bare, claim, volumes=[{"name": "disk", "persistentVolumeClaim": {"claimName": claim}}])

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for name in ("data-db-3", "data-db-x", "late", "mounted"):
        bare.create(CLAIM, name, spec=claim)
    mount("mounted")
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "main", "image": "i"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    bare.create(
        STATEFUL_SET, "db", spec=spec | {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]}
    )
    rules = with_rules(bare)
    bare.until(lambda: all(each["metadata"].get("finalizers") for each in bare.all(CLAIM)))
    readings = []

    def is_end_of_the_reading_after_the_count(request):
        if request.path.endswith("/cronjobs") and "Metadata" not in request.headers["Accept"]:
            readings.append(request)
        return len(readings) == 2

    proxy.once(is_end_of_the_reading_after_the_count, lambda _: mount("late"))
    report = janitor(bare, rules, "--include-resources=persistentvolumeclaims", config=proxy.kubeconfig)
    assert (report["matched"], left(bare, CLAIM)) == (2, ["data-db-3", "late", "mounted"])


def test_an_api_that_is_down_or_forbidden_hides_no_other(bare, proxy):
    annotated(bare, "a", {"janitor/ttl": "1h"}, SECRET)
    faults = {"/apis/batch/v1": Answer(503), CONFIG_MAP.path(bare.namespace): Answer(403, {"message": "not you"})}
    proxy.intercept = lambda request: faults.get(request.path)
    report = janitor(bare, "--delete-notification=2h", config=proxy.kubeconfig, code=1)
    assert (report["notified"], report["problems"]) == (1, [f"configmaps/{bare.namespace}: not you"])
    assert "batch/v1 was left out" in report["warnings"][0]


def test_on_a_schedule_the_rules_come_from_the_config_map_that_kube_janitor_used(bare, stepper):
    bare.create(CONFIG_MAP, "kube-janitor", data={"rules.yaml": RULES})
    for name in ("tmp-1", "tmp-2"):
        bare.create(SECRET, name)
    time.sleep(1.1)
    options = {
        "rulesFrom": {"namespace": bare.namespace, "name": "kube-janitor"},
        "includeNamespaces": [bare.namespace],
        "includeResources": ["all"],
    }
    stepper.start(target=None, when=None, janitor=options | {"waitAfterDelete": "1h"})
    while len(left(bare, SECRET)) == 2:
        stepper.step()
    assert stepper.markers[0].get_data()["due"] > time.time() + 3000
    assert (stepper.finish()["deleted"], left(bare, SECRET)) == (2, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "under the key `rules`"),
        ("- id: a", "under the key `rules`"),
        (RULES.replace("ttl: 1s", "ttl: 1 month"), "rules[1].ttl"),
        (RULES.replace("pvc_is_not_mounted", "from_a_hook"), "_context.from_a_hook is not known"),
        (RULES.replace("starts_with", "begins_with"), "no function begins_with()"),
    ],
)
def test_a_bad_rules_file_is_named_and_nothing_is_deleted(bare, text, cause):
    annotated(bare, "a", PAST)
    (file := bare.folder / "rules.yaml").write_text(text)
    said = janitor(bare, f"--rules-file={file}", code=2)["stderr"]
    assert (cause in said, str(file) in said, left(bare)) == (True, True, ["a"]), said
