"""The webhook's own certificates, kept in a Secret that all its replicas share.

Each is trusted for a month before it is served, and until it expires. So no replica ever serves one that the API server
does not know.
"""

import base64
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ebbtide.common.errors import EbbtideError
from ebbtide.hosts.loops import every, running
from ebbtide.install.common import NAME
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, WEBHOOK
from ebbtide.kube.objects import dig, encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

_MONTH = 30 * 86400
_LIFETIME = 12 * _MONTH
_CHECK_SECONDS = 15


class Identity(NamedTuple):
    expires_at: float
    #: The key and the certificate.
    pem: bytes

    @property
    def certificate(self) -> bytes:
        return x509.load_pem_x509_certificate(self.pem).public_bytes(Encoding.PEM)


def renewed(stored: Sequence[Identity], host: str, now: float) -> list[Identity]:
    valid = sorted(each for each in stored if each.expires_at > now)
    return valid if valid and valid[-1].expires_at > now + 2 * _MONTH else [*valid, _new(host, now)]


def to_serve(identities: Sequence[Identity], now: float) -> Identity:
    return next(each for each in identities if each.expires_at > now + _MONTH)


@contextmanager
def kept(kube: Kube, namespace: str, service: str) -> Iterator[Path]:
    """Gives a file with the key and the certificate to serve, and keeps it current."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "identity.pem")

        def refresh() -> None:
            identities = _stored(kube, namespace, f"{service}.{namespace}.svc")
            (fresh := file.with_suffix(".new")).write_bytes(to_serve(identities, time.time()).pem)
            fresh.replace(file)
            _publish(kube, namespace, service, b"".join(each.certificate for each in identities))

        try:
            refresh()
        except ApiError as error:
            if error.code not in (404, 409):  # Helm makes the configuration last, and another replica may be writing.
                raise
        with running(every(_CHECK_SECONDS, "certificates", refresh)):
            yield file


def _stored(kube: Kube, namespace: str, host: str) -> list[Identity]:
    """The Secret is installed empty, so that the webhook needs no right to create Secrets."""
    if (secret := kube.read(SecretView, namespace, names.WEBHOOK_CERTIFICATES)) is None:
        raise EbbtideError(f"there is no {SECRET.ref(namespace, names.WEBHOOK_CERTIFICATES)}; create it, empty")
    stored = [Identity(int(key), pem) for key, pem in secret.data.items() if key.isdecimal()]
    if (wanted := renewed(stored, host, time.time())) == sorted(stored):
        return wanted
    data = dict.fromkeys(secret.data) | encode_data({f"{each.expires_at:.0f}": each.pem for each in wanted})
    try:
        kube.patch(secret.ref, {"metadata": {"resourceVersion": secret.resource_version}, "data": data})
    except ApiError as error:
        if error.code != 409:
            raise
        return _stored(kube, namespace, host)  # Another replica was first.
    return wanted


def _publish(kube: Kube, namespace: str, service: str, bundle: bytes) -> None:
    text, ref = base64.b64encode(bundle).decode(), WEBHOOK.ref("", NAME)
    found = kube.request("GET", ref.path)
    hooks = found.get("webhooks") or []
    ours = [
        client
        for client in (hook["clientConfig"] for hook in hooks)
        if (dig(client, "service", "namespace"), dig(client, "service", "name")) == (namespace, service)
    ]
    if any(client.get("caBundle") != text for client in ours):
        for client in ours:
            client["caBundle"] = text
        kube.patch(ref, {"metadata": {"resourceVersion": found["metadata"]["resourceVersion"]}, "webhooks": hooks})


def _new(host: str, now: float) -> Identity:
    key, expires_at = ec.generate_private_key(ec.SECP256R1()), int(now) + _LIFETIME
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{NAME} webhook until {expires_at}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - 86400, UTC))  # Clocks differ.
        .not_valid_after(datetime.fromtimestamp(expires_at, UTC))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return Identity(expires_at, secret + certificate.public_bytes(Encoding.PEM))
