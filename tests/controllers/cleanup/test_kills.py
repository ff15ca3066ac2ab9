"""The function is killed between every two pages while pods come and go."""

import json
import random
import subprocess
import time

import pytest

from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import dig
from ebbtide.resources.kinds import CLEANUP_POLICY
from tests.support.commands import EBBTIDE
from tests.support.litter import ENDPOINT, Stepper, define, left, litter, make_pod
from tests.support.proxy import Answer


@pytest.mark.long
def test_every_orphan_goes_and_nothing_else(bare, proxy):
    define(bare.kube, ENDPOINT)
    chance, names = random.Random(3), litter(bare, 32, ENDPOINT)
    living = set(chance.sample(names, 16))
    for name in living:
        make_pod(bare, name)
    target = {"apiVersion": "cilium.io/v2", "kind": "CiliumEndpoint"}
    Stepper(bare, proxy.kubeconfig, cleanup_lease=1).start_deleting(target=target, pageSize=4, interval="1h")
    pages, doomed, wrongly_deleted = [], set(names) - living, []

    def intercept(request):
        name = request.path.rpartition("/")[2]
        if request.method == "DELETE" and name in living:
            wrongly_deleted.append(name)
        # Each process may see one page. It dies as it asks for another, or as it claims the step that would.
        claims = request.method == "PUT" and pages[-1] and chance.random() < 0.5 and is_claim(request)
        is_page = name == ENDPOINT.plural and request.query["limit"] == "4"
        if claims or (is_page and pages[-1]):
            process.kill()
            return Answer(500)
        pages[-1] += is_page
        return None

    def is_claim(request):
        step = ("currentSweep", "progress", "step")
        return dig(json.loads(request.body)["status"], *step) not in (None, dig(status(), *step))

    def status():
        return bare.get(CLEANUP_POLICY, bare.namespace).get("status", {})

    proxy.intercept = intercept
    flags = ["--cleanup-pages=1", "--cleanup-lease=1", "--visibility-timeout=1", "--sweep-interval=0.5", "--no-watch"]
    argv = [*EBBTIDE, "serve", f"--kubeconfig={proxy.kubeconfig}", f"--queue=sqlite:///{bare.folder}/q", "--port=0"]
    while "lastSweep" not in status():
        pages.append(0)
        with subprocess.Popen([*argv, *flags], stderr=subprocess.DEVNULL) as process:
            try:
                bare.until(lambda: process.poll() is not None or "lastSweep" in status())
            finally:
                process.kill()
        time.sleep(0.1)
        ahead = names[4 * sum(pages) :]
        for name in chance.sample(ahead, min(3, len(ahead))):
            bare.delete(POD, name) if name in living else make_pod(bare, name)
            living ^= {name}
            doomed ^= {name}

    assert len(pages) >= 8
    assert max(pages) == 1
    assert wrongly_deleted == []
    assert left(bare, ENDPOINT) == sorted(living)
    assert (status()["lastSweep"]["scanned"], status()["lastSweep"]["deleted"]) == (32, len(doomed))
