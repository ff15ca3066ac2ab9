"""The real API server calls `POST /admit` over TLS."""

import ssl
import subprocess
from urllib.parse import urlsplit

import pytest

from ebbtide.install import manifests
from ebbtide.kube.kinds import NAMESPACE, POD, SERVICE_ACCOUNT, WEBHOOK
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from tests.support.commands import ebbtide, serving
from tests.support.waiting import until

DEFAULTS = {"cpu": "100m", "memory": "96Mi"}


@pytest.fixture
def webhook(bare, keep):
    # The API server's own certificate is one for 127.0.0.1.
    cluster = bare.site.cluster
    tls = [f"--tls-cert={cluster.ca_file}", f"--tls-key={cluster.ca_file.with_suffix('.key')}"]
    server = keep(serving(bare.site.account, bare.folder, "--no-watch", "--default-memory-request=96Mi", *tls))
    hook = [f"--webhook-url={server.url}/admit", f"--webhook-ca={cluster.ca_file}"]
    ebbtide("install", f"--kubeconfig={cluster.kubeconfig}", *hook)
    bare.until(lambda: dig(tried(bare, WORKSPACE, {}), "resources") and bare.get(SERVICE_ACCOUNT, "default"))
    yield server
    bare.kube.request("DELETE", WEBHOOK.ref("", manifests.NAME).path)


def tried(world, kind, spec):
    body = kind.new({"name": "tried"}, spec=spec)
    return world.kube.request("POST", kind.path(world.namespace), body, query={"dryRun": "All"})["spec"]


def test_a_workspace_gets_defaults_which_a_later_limit_lowers(bare, webhook):
    assert bare.create(WORKSPACE, "app", spec={})["spec"]["resources"] == {"requests": DEFAULTS}
    limited = bare.patch(WORKSPACE, spec={"resources": {"limits": {"memory": "32Mi"}}})
    assert limited["spec"]["resources"]["requests"] == {"cpu": "100m", "memory": "32Mi"}


def test_pods_get_defaults_only_where_the_namespace_opts_in(bare, webhook):
    spec = {
        "initContainers": [{"name": "setup", "image": "i"}],
        "containers": [{"name": "main", "image": "i", "resources": {"requests": {"cpu": "2"}}}],
    }
    assert tried(bare, POD, spec)["initContainers"][0]["resources"] == {}
    bare.kube.patch(NAMESPACE.ref("", bare.namespace), {"metadata": {"labels": {names.DEFAULTS_OPT_IN: "enabled"}}})
    bare.until(lambda: tried(bare, POD, spec)["initContainers"][0]["resources"] == {"requests": DEFAULTS})
    assert tried(bare, POD, spec)["containers"][0]["resources"] == {"requests": {"cpu": "2", "memory": "96Mi"}}


@pytest.mark.long
def test_a_renewed_certificate_is_picked_up(tmp_path):
    cert, key = tmp_path / "tls.crt", tmp_path / "tls.key"

    def renew():
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=webhook"]
        subprocess.run([*make, "-keyout", key, "-out", cert], check=True, capture_output=True)

    renew()
    flags = ["--concerns=defaults", "--no-events", f"--tls-cert={cert}", f"--tls-key={key}"]
    with serving("none", tmp_path, *flags) as server:
        renew()
        until(lambda: ssl.get_server_certificate(("127.0.0.1", urlsplit(server.url).port)) == cert.read_text())


def test_a_webhook_that_is_down_blocks_nothing(bare, webhook):
    webhook.process.kill()
    assert tried(bare, WORKSPACE, {"image": "i"}) == {"image": "i"}
