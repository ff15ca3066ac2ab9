"""Requests raised, pods refused and limits warned of."""

import base64
import json
import threading
import time

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.scratch import Admission, admission, sizes
from ebbtide.controllers.scratch.sizes import SizeCache, Sizes
from ebbtide.controllers.scratch.usage import MIRROR
from ebbtide.hosts.aws import scratch as on_lambda
from ebbtide.hosts.http.webhooks import reviewers
from ebbtide.hosts.serve import admitting
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer, manifests
from ebbtide.kube import kubeconfig
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, POD, WEBHOOK, Kind
from ebbtide.kube.merge import merge
from ebbtide.kube.objects import dig
from ebbtide.pods import storage
from ebbtide.resources import names
from ebbtide.runtime.admission import review
from tests.controllers.scratch import builders
from tests.controllers.scratch.builders import MI, STORAGE, container, pod, policy, spec
from tests.controllers.scratch.driver import set_policy
from tests.support.proxy import Answer, Proxy
from tests.support.waiting import until


def asking(obj):
    request = {"uid": "u", "kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "object": obj}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def answer(mutator, pod_spec, **metadata):
    return review(asking(pod("p", pod_spec, **metadata)), [mutator], AllSettings())["response"]


def no_cluster():
    raise EbbtideError("no cluster")


def requests(pod_spec):
    return {c["name"]: dig(c, "resources", "requests", STORAGE) for c in storage.running_containers(pod_spec)}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (spec(sizes=["1Gi", "512Mi"]), {"main": "1536Mi"}),
        (spec(container("a"), container("b", mounts=["v0"]), sizes=["1G"]), {"a": None, "b": "1G"}),
        (spec(container("a", "1", "4"), container("b", "2"), sizes=[10]), {"a": "4", "b": "6"}),
        (spec(container("a", "1", "4"), init=[container("s", sidecar=True)], sizes=[10]), {"a": "4", "s": "6"}),
        (spec(init=[container("i", "8")], sizes=[10], overhead={STORAGE: "1"}), {"main": "9"}),
        (spec(container(request="0", limit="2500m"), sizes=[10]), {"main": "2"}),
        (spec(init=[container("i", "10")], sizes=[10]), {"main": None}),
    ],
)
def test_the_request_is_raised_to_the_claim_where_there_is_room(given, expected):
    assert requests(storage.covered(given)) == expected


AMOUNTS = st.none() | st.integers(0, 40)
RESOURCES = st.tuples(AMOUNTS, AMOUNTS).map(lambda pair: pair if None in pair else sorted(pair))
SPECS = st.builds(
    lambda main, init, volumes: spec(
        *(container(f"c{n}", *pair) for n, pair in enumerate(main)),
        init=[container(f"i{n}", *pair, sidecar) for n, (pair, sidecar) in enumerate(init)],
        sizes=volumes,
    ),
    st.lists(RESOURCES, min_size=1, max_size=3),
    st.lists(st.tuples(RESOURCES, st.booleans()), max_size=2),
    st.lists(st.integers(1, 90), min_size=1, max_size=2),
)


@settings(max_examples=60)
@given(SPECS)
def test_a_raised_pod_is_valid_and_covered_or_at_its_limits(bare_site, given):
    raised, template = storage.covered(given), Kind("v1", "PodTemplate", "podtemplates")
    body = template.new({"name": "t"}, template={"spec": raised})
    bare_site.admin.request("POST", template.path("default"), body, query={"dryRun": "All"})
    assert storage.covered(raised) == raised
    assert storage.request(raised) >= storage.request(given)
    if storage.request(raised) < storage.claim(given):
        for each in storage.running_containers(raised):
            limit = each["resources"]["limits"][STORAGE]
            assert int(dig(each, "resources", "requests", STORAGE) or limit) == limit


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            spec(container(), container("helper", limit="10Mi")),
            "limit of helper caps the whole pod at 10Mi, although main",
        ),
        (spec(init=[container("setup", limit="10Mi")]), "limit of setup caps the whole pod at 10Mi"),
        (spec(container(limit="1Gi"), sizes=["2Gi"]), "may hold 2Gi, but the kubelet evicts the pod at"),
        (spec(sizes=["500m"]), "sizeLimit of v0, 500m, is in thousandths of a byte"),
        (spec(sizes=["lots"]), "left this object alone: spec.volumes[0].emptyDir.sizeLimit: 'lots' is not a quantity"),
        (spec(container(limit=[1])), "left this object alone: spec.containers[0].resources.limits.ephemeral-storage"),
    ],
)
def test_a_limit_that_will_surprise_gets_a_warning(given, words):
    response = answer(Admission(no_cluster), given)
    (warning,) = response["warnings"]
    assert (words in warning, response["allowed"]) == (True, True), warning


def test_a_pod_with_any_part_missing_or_odd_is_left_to_the_api_server():
    admit, sidecar = Admission(no_cluster), container("s", "1", "2", sidecar=True)
    given = spec(
        container(request="1", mounts=["v0"]), init=[sidecar], sizes=["9"], overhead={STORAGE: "1"}, nodeName="n"
    )
    for broken in builders.spoilt(pod("p", given, annotations={"a": "b"})):
        assert review(asking(broken), [admit], AllSettings())["response"]["allowed"]


def test_a_sound_pod_and_a_mirror_pass_untouched():
    untouched = {"uid": "u", "allowed": True}
    assert answer(Admission(no_cluster), spec(container(limit="2Gi"), sizes=["1Gi"])) == untouched
    assert answer(Admission(no_cluster), spec(sizes=["1Gi"]), annotations={MIRROR: "hash"}) == untouched


SMALL, LARGE = builders.node("small", labels={"pool": "a"}), builders.node("large", "2000Mi", "1800Mi")
TOLERANT = policy(oversized="Warn", nodeSelector={"matchLabels": {"pool": "a"}})


@pytest.mark.parametrize(
    ("nodes", "policies", "claim", "on", "expected"),
    [
        ([SMALL, LARGE], [], 1800, "", "fits"),
        ([SMALL, LARGE], [], 1801, "", "refused"),
        ([SMALL, LARGE], [], 901, "small", "refused"),
        ([SMALL, LARGE], [policy(reserve="1Mi")], 1800, "", "refused"),
        ([LARGE], [TOLERANT], 1801, "", "warned"),
        ([SMALL, LARGE], [TOLERANT], 901, "small", "warned"),
        ([SMALL, LARGE], [TOLERANT], 1801, "large", "refused"),
        ([SMALL], [], 901, "absent", "fits"),
        ([], [], 901, "", "fits"),
        *[
            ([SMALL, builders.node("odd", size, size)], [], 901, on, "fits")
            for size in (None, "0")
            for on in ("", "odd")
        ],
    ],
)
def test_only_a_pod_that_is_known_not_to_fit_is_refused(nodes, policies, claim, on, expected):
    misfit = Sizes.of(nodes, policies).misfit(claim * MI, on)
    assert ("fits" if misfit is None else "warned" if misfit.tolerated else "refused") == expected


def test_old_sizes_are_served_while_newer_are_read(monkeypatch):
    readings, go_on = [Sizes({"new": 1}), Sizes({"old": 1})], threading.Event()
    cache = SizeCache(lambda: readings.pop() if len(readings) == 2 or go_on.wait(60) else None)
    assert "old" in cache.current(60).allocatable
    later = time.time() + sizes.REFRESH_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert "old" in cache.recent().allocatable
    go_on.set()
    until(lambda: "new" in cache.recent().allocatable)


@pytest.fixture
def patient(monkeypatch):
    """A busy machine must not turn a refusal into a warning."""
    for module in (sizes, admission):
        monkeypatch.setattr(module, "WAIT_SECONDS", 60)


@pytest.mark.usefixtures("node", "patient")
def test_admitting_takes_no_request_and_old_sizes_refuse_nothing(bare, new_node, keep):
    proxy = keep(Proxy(bare.site.cluster, bare.folder / "webhook", bare.site.token_of("ebbtide-webhook")))
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))
    admit = Admission(lambda: kube)
    assert all("patch" in answer(admit, spec(sizes=["900Mi"])) for _ in range(20))
    assert len(proxy.requests) == 2
    assert not answer(admit, spec(sizes=["1Gi"]))["allowed"]

    new_node("large", capacity="3Gi", allocatable="2Gi")
    assert answer(admit, spec(sizes=["1Gi"])).keys() == {"uid", "allowed", "patch", "patchType"}

    set_policy(bare.kube, "scales-up", oversized="Warn")
    softened = answer(admit, spec(sizes=["5Gi"]))
    assert (softened["allowed"], softened["warnings"][0][:18]) == (True, "The pod claims 5Gi")


@pytest.mark.usefixtures("node", "patient")
def test_a_refusal_that_cannot_be_confirmed_is_a_warning(function, proxy):
    admit = Admission(lambda: function.context.kube)
    assert not answer(admit, spec(sizes=["1Gi"]))["allowed"]
    proxy.intercept = lambda request: Answer(503)
    assert [answer(admit, spec(sizes=["1Gi"]))["allowed"] for _ in range(2)] == [True, True]


@pytest.mark.usefixtures("node", "patient")
def test_on_the_path_of_an_older_webhook_a_namespace_with_only_defaults_is_passed_over(bare, keep):
    proxy = keep(Proxy(bare.site.cluster, bare.folder / "webhook", bare.site.token_of("ebbtide-webhook")))
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))

    def new_host(connect=lambda: kube):
        return reviewers(AllSettings(), connect)["/admit"]

    def outcome(reviewer, size):
        body = merge(asking(pod("p", spec(sizes=[size]))), {"request": {"namespace": bare.namespace}})
        response = reviewer(body)["response"]
        return STORAGE in base64.b64decode(response["patch"]).decode() if response["allowed"] else "refused"

    def label(key):
        bare.kube.patch(NAMESPACE.ref("", bare.namespace), {"metadata": {"labels": {key: "enabled"}}})

    warm = new_host()
    assert {outcome(warm, "1Mi") for _ in range(20)} == {True}
    assert len(proxy.requests) <= 4
    assert (outcome(warm, "1Ti"), outcome(new_host(no_cluster), "1Ti")) == ("refused", False)
    label(names.DEFAULTS_OPT_IN)
    assert (outcome(warm, "1Ti"), outcome(new_host(), "1Mi")) == (False, False)
    label(names.SCRATCH_OPT_IN)
    assert outcome(new_host(), "1Mi") is True


def test_on_lambda_with_no_cluster_the_request_is_still_raised():
    given = pod("p", spec(sizes=["1Gi"]))
    call = {
        "requestContext": {"http": {"method": "POST"}},
        "rawPath": "/admit/scratch",
        "body": json.dumps(asking(given)),
    }
    response = json.loads(on_lambda.admit(call, None)["body"])["response"]
    assert requests(jsonpatch.apply_patch(given, base64.b64decode(response["patch"]).decode())["spec"]) == {
        "main": "1Gi"
    }


@pytest.mark.usefixtures("patient")
def test_the_api_server_gives_a_namespace_only_what_it_opted_in_to(bare, node, keep):
    ca = bare.site.cluster.ca_file
    tls = {"tls_cert": str(ca), "tls_key": str(ca.with_suffix(".key"))}
    url = keep(admitting(AllSettings(kubeconfig=str(bare.site.account_of("ebbtide-webhook")), port=0, **tls)))
    installer.apply(bare.kube, manifests.webhook(f"{url}/admit", ca.read_bytes()))

    def tried(size="100Mi", **more):
        body = POD.new({"name": "tried"}, spec=spec(sizes=[size], **more))
        try:
            stored = bare.kube.request("POST", POD.path(bare.namespace), body, query={"dryRun": "All"})
        except ApiError as error:
            return str(error)
        return set(stored["spec"]["containers"][0]["resources"].get("requests", ()))

    def opt_in(*labels):
        chosen = {key: "enabled" if key in labels else None for key in (names.DEFAULTS_OPT_IN, names.SCRATCH_OPT_IN)}
        bare.kube.patch(NAMESPACE.ref("", bare.namespace), {"metadata": {"labels": chosen}})

    try:
        opt_in(names.DEFAULTS_OPT_IN)
        until(lambda: tried("1Ti") == {"cpu", "memory"})
        opt_in(names.DEFAULTS_OPT_IN, names.SCRATCH_OPT_IN)
        until(lambda: tried() == {"cpu", "memory", STORAGE})
        opt_in(names.SCRATCH_OPT_IN)
        until(lambda: tried() == {STORAGE})
        numbers = f"claims 1Gi of local storage (1073741824 bytes), but its node, {node.name}, has 900Mi allocatable"
        until(lambda: numbers in tried("1Gi", nodeName=node.name))
        opt_in()
        until(lambda: tried("1Ti") == set())
    finally:
        bare.kube.request("DELETE", WEBHOOK.ref("", manifests.NAME).path)
