"""Reading the Summary API: who gets our token, and the bounds on an answer."""

import itertools
import subprocess
import time
from dataclasses import replace

import pytest

from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig, kubelet
from ebbtide.kube.merge import merge
from tests.support.kubelets import Kubelet


@pytest.fixture
def node(bare, keep):
    return keep(Kubelet(bare, bare.namespace))


def client(bare, **settings):
    chosen = AllSettings(kubeconfig=str(bare.site.account), **settings)
    return kubeconfig.connect(chosen), chosen


def test_the_token_goes_only_to_a_kubelet_that_is_verified_unless_a_setting_allows_it(bare, node):
    other = bare.folder / "other.crt"
    make = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-subj",
        "/CN=other",
        "-keyout",
        bare.folder / "key",
    ]
    subprocess.run([*make, "-out", other], check=True, capture_output=True)
    careless, defaults = client(bare)
    careless.connection = replace(careless.connection, verified=False)
    for refused in (client(bare, kubelet_ca=str(other)), (careless, defaults)):
        with pytest.raises(EbbtideError, match=r"verif.*; set --kubelet-ca, or --kubelet-access=proxy"):
            kubelet.summary(*refused, node.node)
    assert node.tokens == []
    for allowed in (client(bare), client(bare, kubelet_ca=str(other), kubelet_insecure_tls=True)):
        assert kubelet.summary(*allowed, node.node)["node"]["nodeName"] == node.name
    assert node.tokens == [f"Bearer {careless.connection.authorization().split()[1]}"] * 2


def test_a_bad_answer_is_one_line(bare, node):
    def dribble():
        while True:
            yield b" "
            time.sleep(0.05)

    for code, pieces, timeout, words in [
        (403, [], 60, "it answered 403; it takes get on nodes/stats"),
        (302, [], 60, "it answered 302"),
        (200, [b"<html>"], 60, "the answer is not JSON"),
        (200, [b"[" * 100_000], 60, "the answer is not JSON"),
        (200, [b'{"node": {"nodeName": "another"}}'], 60, "the answer is not about this node"),
        (200, itertools.repeat(b" " * 65536), 60, "the answer is larger than 8 MiB"),
        (200, dribble(), 0.5, ".*(took longer than --kubelet-timeout|timed out.*)"),
    ]:
        node.answer = lambda code=code, pieces=pieces: (code, pieces)
        with pytest.raises(EbbtideError, match=f"^no stats from the kubelet of {node.name}: {words}$"):
            kubelet.summary(*client(bare, kubelet_timeout=timeout), node.node)
    with pytest.raises(EbbtideError, match="states no address"):
        kubelet.summary(*client(bare), merge(node.node, {"status": {"addresses": None}}))


def test_our_account_may_not_use_the_proxy(bare, node):
    with pytest.raises(EbbtideError, match='cannot get resource "nodes/proxy"'):
        kubelet.summary(*client(bare, kubelet_access="proxy"), node.node)
