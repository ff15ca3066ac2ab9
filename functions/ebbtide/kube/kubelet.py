"""A node's Summary API, read from its kubelet or through the API server."""

import json
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import urllib3

from ebbtide.common.errors import EbbtideError, root_cause
from ebbtide.kube.client import JSON, Kube
from ebbtide.kube.kinds import NODE
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.kube.settings import KubeletSettings

MAX_BYTES = 8 * 2**20
_PATH = "/stats/summary"
_ADDRESS_TYPES = ("InternalIP", "InternalDNS", "Hostname", "ExternalIP", "ExternalDNS")
_REMEDY = "set --kubelet-ca, or --kubelet-access=proxy"


def summary(kube: Kube, settings: KubeletSettings, node: Obj, *, only_cpu_and_memory: bool = False) -> Obj:
    """The stats of `node`, a Node object. Only `node.nodeName` is checked, so any other field may be missing."""
    name = node["metadata"]["name"]
    query = {"only_cpu_and_memory": "true"} if only_cpu_and_memory else {}
    stop_at = time.monotonic() + settings.kubelet_timeout
    try:
        with (_direct if settings.kubelet_access == "direct" else _proxied)(kube, settings, node, query) as response:
            answer: Obj = json.loads(_body(response, stop_at))
        # An address may have passed to another node.
        if dig(answer, "node", "nodeName") != name:
            raise EbbtideError("the answer is not about this node")
    except (EbbtideError, urllib3.exceptions.HTTPError, OSError, ValueError, RecursionError) as error:
        raise EbbtideError(f"no stats from the kubelet of {name}: {_explained(error)}") from None
    return answer


@contextmanager
def _proxied(kube: Kube, settings: KubeletSettings, node: Obj, query: Obj) -> Iterator[urllib3.BaseHTTPResponse]:
    path = f"{NODE.ref_to(node).path}/proxy{_PATH}"
    with closing(kube.stream(path, query, settings.kubelet_timeout)) as response:
        yield response


@contextmanager
def _direct(kube: Kube, settings: KubeletSettings, node: Obj, query: Obj) -> Iterator[urllib3.BaseHTTPResponse]:
    addresses = {each.get("type"): each.get("address") for each in reversed(dig(node, "status", "addresses") or ())}
    host = next(filter(None, map(addresses.get, _ADDRESS_TYPES)), None)
    if not host or not (port := dig(node, "status", "daemonEndpoints", "kubeletEndpoint", "Port")):
        raise EbbtideError("the Node states no address and port")
    headers = compact(Accept=JSON, Authorization=kube.connection.authorization()) | {"User-Agent": "ebbtide"}
    timeout = urllib3.Timeout(total=settings.kubelet_timeout)
    # A pool of its own, as a thousand nodes would push the API server out of the shared one.
    with urllib3.HTTPSConnectionPool(host, port, timeout=timeout, retries=False, **_tls(kube, settings)) as pool:
        response = pool.request("GET", _PATH, fields=query, headers=headers, redirect=False, preload_content=False)
        with closing(response):
            if response.status != 200:
                hint = "; it takes get on nodes/stats" if response.status == 403 else ""
                raise EbbtideError(f"it answered {response.status}{hint}")
            yield response


def _tls(kube: Kube, settings: KubeletSettings) -> Obj:
    """A Node can state any address, so public authorities vouch for nothing here."""
    connection = kube.connection
    ours = connection.pool.connection_pool_kw
    identity = compact(cert_file=ours.get("cert_file"), key_file=ours.get("key_file"))
    if settings.kubelet_insecure_tls:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        return identity | {"cert_reqs": ssl.CERT_NONE}
    if settings.kubelet_ca:
        return identity | {"ca_certs": settings.kubelet_ca}
    trust = compact(**{key: ours.get(key) for key in ("ca_certs", "ca_cert_data", "ssl_context")})
    if not (trust and connection.verified):
        raise EbbtideError(f"the kubeconfig has no authority to verify it with; {_REMEDY}")
    return identity | trust


def _body(response: urllib3.BaseHTTPResponse, stop_at: float) -> bytearray:
    body = bytearray()
    while chunk := response.read1(65536):
        body += chunk
        if len(body) > MAX_BYTES:
            raise EbbtideError(f"the answer is larger than {MAX_BYTES >> 20} MiB")
        if time.monotonic() > stop_at:
            raise EbbtideError("the answer took longer than --kubelet-timeout")
    return body


def _explained(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError | RecursionError):
        return "the answer is not JSON"
    cause = str(error) if isinstance(error, EbbtideError) else root_cause(error)
    return f"its certificate cannot be verified; {_REMEDY}" if "CERTIFICATE_VERIFY_FAILED" in cause else cause[:300]
