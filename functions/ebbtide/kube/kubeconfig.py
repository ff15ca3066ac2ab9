"""Finds the cluster as kubectl does."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prometheus_client import Counter

from ebbtide.common.errors import BadInput
from ebbtide.kube.client import Connection, Kube
from ebbtide.kube.renewal import Login, Renewal
from ebbtide.kube.settings import ClusterSettings

API_REQUESTS = Counter("ebbtide_api_requests", "Answers from the API server.", ["method", "code"])
# Only as many are opened as are in use at once.
_CONNECTIONS = 512
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def connect(settings: ClusterSettings, connection: Connection | None = None) -> Kube:
    return Kube(
        connection or find_cluster(settings)[0],
        qps=settings.kube_api_qps,
        burst=settings.kube_api_burst,
        timeout=settings.kube_api_timeout,
        on_response=lambda method, code: API_REQUESTS.labels(method, code).inc(),
    )


def find_cluster(settings: ClusterSettings) -> tuple[Connection, str]:
    """The connection, and the namespace that the context names."""
    # Importing the package takes a while, which commands that need no cluster should not pay.
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    files = settings.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    what = f"the kubeconfig {files}"
    with _explained(what):
        if any(Path(file).expanduser().is_file() for file in files.split(os.pathsep)):
            # By name from now on, so that `kubectl config use-context` does not redirect a running process.
            context = KubeConfigLoader(KubeConfigMerger(files).config, settings.context).current_context
            connection = _connection(lambda: _load(KubeConfigMerger(files).config, context["name"]), what)
            return connection, context["context"].get("namespace", "default")
        if not settings.kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            return _connection(_load_in_pod, what), _POD_NAMESPACE.read_text()
    raise BadInput(f"no kubeconfig at {files}; set KUBECONFIG or --kubeconfig, or try `ebbtide dev`")


def from_text(text: str, source: str) -> Connection:
    import yaml  # Slow to import, and a function on EKS has no kubeconfig.

    return _connection(lambda: _load(yaml.safe_load(text)), f"the kubeconfig in {source}")


@contextmanager
def _explained(what: str) -> Iterator[None]:
    import yaml
    from kubernetes.config import ConfigException

    try:
        yield
    except yaml.YAMLError:
        # The parser's message would quote the file, credentials included.
        raise BadInput(f"{what} is not valid YAML") from None
    except BadInput:
        raise
    except (ValueError, RecursionError):  # These would quote a value too.
        raise BadInput(f"{what} has a value that cannot be read, such as data that is not base64") from None
    except (ConfigException, OSError, TypeError, AttributeError, LookupError) as error:
        raise BadInput(f"cannot use {what}: {error}") from None


def _load(document: Any, context: str | None = None) -> tuple[Any, Login]:
    from kubernetes import client
    from kubernetes.config.kube_config import KubeConfigLoader

    loader, found = KubeConfigLoader(document, context, config_base_path=None), client.Configuration()
    loader.load_and_set(found)
    user = loader._user or ()
    if "exec" not in user and "auth-provider" not in user:
        return found, _login(found)
    return found, _login(found, loader.expiry.timestamp() if hasattr(loader, "expiry") else math.inf)


def _load_in_pod() -> tuple[Any, Login]:
    from kubernetes import client, config

    config.load_incluster_config(found := client.Configuration())
    return found, _login(found)


def _login(found: Any, expires: float | None = None) -> Login:
    token = found.api_key.get("BearerToken")
    certificate = Path(found.cert_file).read_bytes() if found.cert_file else b""
    return Login(token and token.strip(), found.cert_file, found.key_file, certificate, expires)


def _connection(load: Callable[[], tuple[Any, Login]], what: str) -> Connection:
    """The package renews only a token that has an expiry, so its whole configuration is loaded again instead."""
    from kubernetes.client import rest

    with _explained(what):
        found, first = load()

    def load_again() -> Login:
        with _explained(what):
            latest, login = load()
        if latest.host != found.host:
            raise BadInput(f"{what} now names another server; restart to use that")
        return login

    found.connection_pool_maxsize = _CONNECTIONS
    renewal = Renewal(first, load_again, pool := rest.RESTClientObject(found).pool_manager)
    url = found.host.rstrip("/")
    return Connection(url, pool, renewal.authorization, found.ssl_ca_cert, found.verify_ssl, renewal.after_refusal)
