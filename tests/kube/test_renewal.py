"""Rotated credentials reach the real API server, and kubelets, without a restart."""

import json
import math
import ssl
import time
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ebbtide.common.times import format_time
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig, kubelet, renewal
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SERVICE_ACCOUNT, Kind
from ebbtide.kube.renewal import Login
from ebbtide.runtime.controller import Context
from tests.support.kubelets import Kubelet
from tests.support.waiting import until
from tests.support.world import Site

REVIEW = Kind("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
AUTHORITY, AUTHORITY_KEY = x509.Name.from_rfc4514_string("CN=clients"), ec.generate_private_key(ec.SECP256R1())
FILES = {"client-certificate": "clientCertificateData", "client-key": "clientKeyData"}
PLUGIN = {
    "apiVersion": "client.authentication.k8s.io/v1",
    "command": "sh",
    "args": ["-c", "echo >> calls; cat answer"],
}
#: A kubeconfig's user, and whether it signs in with a certificate.
WAYS = {
    "tokenFile": ({"tokenFile": "token"}, False),
    "certificate files": (FILES, True),
    "exec token": ({"exec": PLUGIN}, False),
    "exec certificate": ({"exec": PLUGIN}, True),
}


def signed(name, key, hours=1, *, authority=False):
    end = datetime.now(UTC) + timedelta(hours=hours)
    unsigned = x509.CertificateBuilder(AUTHORITY, name, key.public_key(), 1, end - timedelta(days=1), end)
    unsigned = unsigned.add_extension(x509.BasicConstraints(authority, None), critical=True)
    return unsigned.sign(AUTHORITY_KEY, hashes.SHA256()).public_bytes(Encoding.PEM).decode()


@pytest.fixture(scope="module")
def bare_site(programs, tmp_path_factory):
    """One that takes client certificates."""
    folder = tmp_path_factory.mktemp("renewal")
    (folder / "clients.crt").write_text(signed(AUTHORITY, AUTHORITY_KEY, authority=True))
    cluster = Cluster(folder, programs, {"kube-apiserver": ["--client-ca-file=clients.crt"]})
    with cluster.running() as admin:
        yield Site(cluster, admin)


class User:
    def __init__(self, bare, way):
        self.bare, self.file, (self.entry, self.certified) = bare, bare.folder / "kubeconfig", WAYS[way]
        self.config = json.loads(bare.site.cluster.kubeconfig.read_text())
        self.config["users"][0]["user"] = self.entry
        self.file.write_text(json.dumps(self.config))

    def become(self, name, *, valid=True, **more):
        """Writes the credentials into files, and into the plugin's answer."""
        if self.certified:
            key = ec.generate_private_key(ec.SECP256R1())
            status = {
                "clientCertificateData": signed(x509.Name.from_rfc4514_string(f"CN={name}"), key, 1 if valid else -1),
                "clientKeyData": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
            }
        else:
            self.bare.create(SERVICE_ACCOUNT, name)
            status = {"token": self.bare.site.token_of(name, self.bare.namespace) if valid else "revoked"}
        for file, text in status.items():
            (self.bare.folder / file).write_text(text + "\n")
        answer = {"apiVersion": PLUGIN["apiVersion"], "kind": "ExecCredential", "status": status | more}
        (self.bare.folder / "answer").write_text(json.dumps(answer))

    def connect(self):
        return kubeconfig.connect(AllSettings(kubeconfig=str(self.file)))


def who(kube):
    return kube.create(REVIEW, REVIEW.new({}))["status"]["userInfo"]["username"].rpartition(":")[2]


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(renewal, "REREAD_SECONDS", 0)


@pytest.mark.parametrize("way", WAYS)
def test_a_refused_request_is_sent_again_with_the_new_credentials(bare, way):
    (user := User(bare, way)).become("old", valid=False)
    kube = user.connect()
    with pytest.raises(ApiError, match="Unauthorized"):  # This leaves a connection open.
        who(kube)
    time.sleep(1)
    user.become("new")
    assert who(kube) == "new"


def test_a_pods_rotated_token_is_used_at_once(bare, monkeypatch):
    (user := User(bare, "tokenFile")).become("old", valid=False)
    (namespace := bare.folder / "namespace").write_text(bare.namespace)
    monkeypatch.setattr(kubeconfig, "_POD_NAMESPACE", namespace)
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", bare.folder / "token")
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", str(bare.site.cluster.ca_file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(bare.site.cluster.port))
    kube = kubeconfig.connect(AllSettings())
    user.become("new")
    assert who(kube) == "new"


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("way", WAYS)
def test_new_credentials_replace_ones_that_still_work(bare, way):
    (user := User(bare, way)).become("old", expirationTimestamp=format_time(time.time() + 3))
    kube = user.connect()
    assert who(kube) == "old"
    user.become("new")
    until(lambda: who(kube) == "new", seconds=20)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("valid", [True, False])
def test_a_plugin_is_not_run_for_each_request(bare, valid):
    (user := User(bare, "exec token")).become("old", valid=valid)
    kube, began = user.connect(), time.monotonic()
    for _ in range(10):
        with nullcontext() if valid else pytest.raises(ApiError, match="Unauthorized"):
            who(kube)
    assert len((bare.folder / "calls").read_text()) <= (1 if valid else 2 + time.monotonic() - began)


@pytest.mark.usefixtures("eager")
def test_a_file_that_is_being_replaced_leaves_the_old_credentials_in_use(bare):
    (user := User(bare, "tokenFile")).become("old")
    kube = user.connect()
    for spoil in (lambda: (bare.folder / "token").write_text(""), (bare.folder / "token").unlink, user.file.unlink):
        spoil()
        assert who(kube) == "old"


@pytest.mark.usefixtures("eager")
def test_another_context_or_server_in_the_kubeconfig_is_not_followed(bare):
    (user := User(bare, "tokenFile")).become("old")
    kube, config = user.connect(), user.config
    config["users"].append({"name": "admin", "user": {"token": bare.site.cluster.token}})
    config["contexts"].append({"name": "other", "context": {"cluster": "ebbtide", "user": "admin"}})
    user.file.write_text(json.dumps(config | {"current-context": "other"}))
    assert who(kube) == "old"
    config["clusters"][0]["cluster"]["server"] += "/another"
    user.file.write_text(json.dumps(config))
    user.become("new")
    assert who(kube) == "old"


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("way", ["tokenFile", "exec certificate"])
def test_a_kubelet_gets_the_new_credentials(bare, way):
    (user := User(bare, way)).become("old", expirationTimestamp=format_time(0))
    context, subjects = Context(user.connect(), AllSettings()), []
    user.become("new")
    with Kubelet(bare, bare.namespace) as node:
        node.socket.context.load_verify_locations(bare.site.cluster.folder / "clients.crt")
        node.socket.context.verify_mode = ssl.CERT_OPTIONAL
        node.shutdown_request = lambda request: subjects.append(request.getpeercert()) or request.close()
        kubelet.summary(context.kube, context.settings, node.node)
        until(lambda: subjects)
    if user.certified:
        assert subjects[0]["subject"] == ((("commonName", "new"),),)
    else:
        assert node.tokens == [f"Bearer {(bare.folder / 'token').read_text().strip()}"]


@pytest.mark.parametrize(
    ("login", "pause"),
    [
        (Login("t"), 10),
        (Login("t", expires=math.inf), math.inf),
        (Login("t", expires=3600), 3540),
        (Login("t", expires=30), 15),
        (Login("t", expires=0.5), 1),
        (Login("t", expires=-5), 10),
        (Login(expires=math.inf), 10),
    ],
)
def test_when_credentials_are_loaded_again(login, pause):
    assert renewal.next_load(login, 0) == pause
