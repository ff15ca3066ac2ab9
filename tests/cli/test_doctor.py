"""`ebbtide doctor` finds each kind of fault."""

import json
import time

from ebbtide.runtime.hints import Resync
from ebbtide.runtime.queues import open_queue
from tests.install.work import open_shop
from tests.support.commands import ebbtide, serving
from tests.support.proxy import Answer


def faults(config, *flags, code=1):
    checks = json.loads(ebbtide("doctor", f"--kubeconfig={config}", "-ojson", *flags, code=code).stdout)["checks"]
    return {check["check"]: check["detail"] for check in checks if not check["ok"]}


def test_a_sound_installation_passes(bare, keep):
    server = keep(serving(bare.site.account, bare.folder))
    bare.until(lambda: server.metric("ebbtide_last_event_seconds"))
    assert faults(bare.site.account, f"--url={server.url}", f"--queue=sqlite:///{bare.folder}/queue.db", code=0) == {}
    assert faults(bare.site.cluster.kubeconfig, "--accounts=ebbtide-system", code=0) == {}


def test_each_function_has_its_own_rights_and_not_anothers(bare):
    found = faults(bare.site.account_of("ebbtide-stack"))
    assert "rights of stack" not in found
    assert "watch pods" in found["rights of forwarder"]
    assert "create statefulsets" in found["rights of workspace"]
    assert "update cleanuppolicies/status" in found["rights of cleanup"]
    assert "create pods/eviction" in found["rights of scratch"]
    assert "get nodes/stats" in found["rights of sizing"]
    assert "list nodes" in found["rights of webhook"]
    assert "get secrets" in faults(bare.site.account_of("ebbtide-cleanup"))["rights of stack"]
    assert (
        "elsewhere:ebbtide-stack may not"
        in faults(bare.site.cluster.kubeconfig, "--accounts=elsewhere")["rights of stack"]
    )


def test_a_missing_crd_dead_letters_and_silence_are_named(bare, proxy, keep):
    server = keep(serving(bare.site.account, bare.folder, "--no-watch", "--sweep-interval=1h"))
    bare.until(lambda: server.metric("ebbtide_last_event_seconds"))
    bare.stack()
    open_queue(url := f"sqlite:///{bare.folder}/queue.db").put_dead(Resync().event(), "it failed")
    proxy.intercept = lambda request: Answer(404) if request.path.startswith("/apis/ebbtide.dev") else None
    time.sleep(1.5)
    found = faults(proxy.kubeconfig, f"--url={server.url}", f"--queue={url}", "--sweep-interval=0.1")
    assert "stackplans.ebbtide.dev is not installed" in found["CRDs"]
    assert "1 dead letter" in found["queue"]
    assert "timer" in found["last event"]
    assert f"Stack/{bare.namespace}/app" in found["unseen objects"]


def test_an_optional_kind_is_missed_only_if_it_is_ours(bare, proxy):
    proxy.intercept = lambda request: Answer(404) if request.path.startswith("/apis/autoscaling.k8s.io") else None
    said = ebbtide("doctor", f"--kubeconfig={proxy.kubeconfig}", "--concerns=sizing").stdout
    assert "SizingCheckpoint; optional and absent: VerticalPodAutoscaler" in said
    proxy.intercept = lambda request: Answer(404) if request.path.startswith("/apis/ebbtide.dev") else None
    assert "sizingcheckpoints.ebbtide.dev is not installed" in faults(proxy.kubeconfig, "--concerns=sizing")["CRDs"]


def test_a_scratch_policy_and_a_vpa_of_ours_that_no_function_has_seen_are_named(bare):
    def unseen(*flags, code=1):
        return faults(bare.site.account, "--sweep-interval=0.1", *flags, code=code).get("unseen objects")

    with open_shop(bare) as shop:
        shop.ask_for_sizing()
        shop.ask_for_eviction()
        assert unseen("--concerns=sizing", "--recommender-name=another", code=0) is None
        assert f"VerticalPodAutoscaler/{bare.namespace}/shop" in unseen("--concerns=sizing")
        assert "ScratchPolicy/simulated" in unseen("--concerns=scratch")
