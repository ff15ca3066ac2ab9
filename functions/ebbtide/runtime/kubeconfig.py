"""Finds the cluster as kubectl does."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from ebbtide.api.errors import BadInput
from ebbtide.runtime import metrics
from ebbtide.runtime.kube import Connection, Kube
from ebbtide.runtime.settings import Settings

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def connect(settings: Settings, connection: Connection | None = None) -> Kube:
    return Kube(
        connection or find_cluster(settings)[0],
        qps=settings.kube_api_qps,
        burst=settings.kube_api_burst,
        timeout=settings.kube_api_timeout,
        on_response=lambda method, code: metrics.API_REQUESTS.labels(method, code).inc(),
    )


def find_cluster(settings: Settings) -> tuple[Connection, str]:
    """The connection, and the namespace that the context names."""
    # Importing the package takes a while, which commands that need no cluster should not pay.
    from kubernetes import client, config

    files = settings.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    found = client.Configuration()
    with _explained(f"the kubeconfig {files}"):
        if any(Path(file).expanduser().is_file() for file in files.split(os.pathsep)):
            config.load_kube_config(files, settings.context, found, persist_config=False)
            contexts, current = config.list_kube_config_contexts(files)
            context = next((each for each in contexts if each["name"] == settings.context), current)
            namespace = context["context"].get("namespace", "default")
        elif not settings.kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(found)
            namespace = _POD_NAMESPACE.read_text()
        else:
            raise BadInput(f"no kubeconfig at {files}; set KUBECONFIG or --kubeconfig, or try `ebbtide dev`")
    found.connection_pool_maxsize = settings.workers * max(4, settings.update_worker_count) + 16
    return _connection(found), namespace


def from_text(text: str, source: str) -> Connection:
    from kubernetes import client, config

    found = client.Configuration()
    with _explained(f"the kubeconfig in {source}"):
        config.load_kube_config_from_dict(yaml.safe_load(text), client_configuration=found, persist_config=False)
    return _connection(found)


@contextmanager
def _explained(what: str) -> Iterator[None]:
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


def _connection(found: Any) -> Connection:
    from kubernetes.client import rest

    @lru_cache(maxsize=1)
    def token_at(second: int) -> str | None:
        """The package renews a token well before it expires, but loads its whole configuration at each call."""
        token: str | None = found.auth_settings().get("BearerToken", {}).get("value")
        return token

    pool = rest.RESTClientObject(found).pool_manager
    return Connection(
        found.host.rstrip("/"), pool, lambda: token_at(int(time.monotonic())), found.ssl_ca_cert, found.verify_ssl
    )
