"""Kubeconfigs, as Lambda reads one from a secret."""

import json

import yaml
from hypothesis import example, given

from ebbtide.kube import kubeconfig
from tests.fuzz.mutation import accepted, edited, mutated
from tests.fuzz.test_documents import YAML_PIECES

KUBECONFIG = {
    "current-context": "c",
    "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:9", "certificate-authority-data": "Q0E="}}],
    "users": [{"name": "u", "user": {"token": "t", "client-certificate-data": "Q0E=", "client-key-data": "Q0E="}}],
}


@given(mutated([KUBECONFIG]).map(json.dumps) | edited([yaml.safe_dump(KUBECONFIG)], YAML_PIECES))
@example(json.dumps(KUBECONFIG).replace("Q0E=", "Q"))
def test_a_kubeconfig_is_refused_or_gives_a_connection(text):
    if connection := accepted(kubeconfig.from_text, text, "a secret"):
        assert isinstance(connection.url, str)
