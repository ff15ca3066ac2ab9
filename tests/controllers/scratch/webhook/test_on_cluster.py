"""Admission with the real API server."""

import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbtide.controllers.scratch.webhook import admit, cache
from ebbtide.controllers.scratch.webhook.admit import Admission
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
from tests.controllers.scratch.builders import STORAGE, container, pod, spec
from tests.controllers.scratch.driver import set_policy
from tests.controllers.scratch.webhook.reviews import answer, asking, no_cluster
from tests.support.proxy import Answer, Proxy
from tests.support.waiting import until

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
    raised, kind = storage.covered(given), Kind("v1", "PodTemplate", "podtemplates")
    body = kind.new({"name": "t"}, template={"spec": raised})
    bare_site.admin.request("POST", kind.path("default"), body, query={"dryRun": "All"})
    assert storage.covered(raised) == raised
    assert storage.request(raised) >= storage.request(given)
    if storage.request(raised) < storage.claim(given):
        for each in storage.running_containers(raised):
            limit = each["resources"]["limits"][STORAGE]
            assert int(dig(each, "resources", "requests", STORAGE) or limit) == limit


@pytest.fixture
def long_wait(monkeypatch):
    """A busy machine must not turn a refusal into a warning."""
    for module in (cache, admit):
        monkeypatch.setattr(module, "WAIT_SECONDS", 60)


@pytest.mark.usefixtures("node", "long_wait")
def test_admitting_takes_no_request_and_old_sizes_refuse_nothing(bare, new_node, keep):
    proxy = keep(Proxy(bare.site.cluster, bare.folder / "webhook", bare.site.token_of("ebbtide-webhook")))
    kube = kubeconfig.connect(AllSettings(kubeconfig=str(proxy.kubeconfig)))
    mutator = Admission(lambda: kube)
    assert all("patch" in answer(mutator, spec(sizes=["900Mi"])) for _ in range(20))
    assert len(proxy.requests) == 2
    assert not answer(mutator, spec(sizes=["1Gi"]))["allowed"]

    new_node("large", capacity="3Gi", allocatable="2Gi")
    assert answer(mutator, spec(sizes=["1Gi"])).keys() == {"uid", "allowed", "patch", "patchType"}

    set_policy(bare.kube, "scales-up", oversized="Warn")
    softened = answer(mutator, spec(sizes=["5Gi"]))
    assert (softened["allowed"], softened["warnings"][0][:18]) == (True, "The pod claims 5Gi")


@pytest.mark.usefixtures("node", "long_wait")
def test_a_refusal_that_cannot_be_confirmed_is_a_warning(controller, proxy):
    mutator = Admission(lambda: controller.context.kube)
    assert not answer(mutator, spec(sizes=["1Gi"]))["allowed"]
    proxy.intercept = lambda request: Answer(503)
    assert [answer(mutator, spec(sizes=["1Gi"]))["allowed"] for _ in range(2)] == [True, True]


@pytest.mark.usefixtures("node", "long_wait")
def test_on_the_shared_path_a_namespace_with_only_defaults_is_skipped(bare, keep):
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


@pytest.mark.usefixtures("long_wait")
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
