"""A small, polite client for the Kubernetes API, with plain JSON bodies."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import urllib3

from ebbtide.common.errors import root_cause
from ebbtide.common.nesting import read_stored
from ebbtide.common.ratelimit import RateLimit
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Kind, Ref
from ebbtide.kube.objects import Obj, compact, dig
from ebbtide.kube.view import View

V = TypeVar("V", bound=View)

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1, {JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, {JSON}"
FIELD_MANAGER = "ebbtide"
PAGE_SIZE = 500
_ATTEMPTS = 3
_LONGEST_WAIT = 2
_LONGEST_IDLE = 120
_RESOURCE = re.compile(r"^(/api/[^/]+|/apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?(/[^/]+).*")
#: While set, requests leave half of the burst to others, which then never wait for the rate limit.
GIVES_WAY = ContextVar("gives_way", default=False)


@dataclass(frozen=True)
class Connection:
    url: str
    pool: urllib3.PoolManager
    authorization: Callable[[], str | None]
    ca_file: str | None = None
    verified: bool = True
    #: Called after a 401, with the request's `time.monotonic()`. Says whether there are newer credentials to try.
    renew: Callable[[float], bool] = lambda sent_at: False


class Kube:
    def __init__(
        self,
        connection: Connection,
        *,
        qps: float = 0,
        burst: int = 1,
        timeout: float = 15,
        on_response: Callable[[str, int], None] = lambda method, code: None,
    ) -> None:
        self.connection, self._timeout, self._on_response = connection, timeout, on_response
        self._limit, self._live = RateLimit(qps, burst), self
        self._paused_until: dict[str, float] = {}
        self._used_at = time.time()

    @property
    def cached(self) -> "Kube":
        """For a read that may be out of date with no harm. It is live too, unless this is a `Reader`."""
        return self

    @property
    def live(self) -> "Kube":
        return self._live

    def get(self, ref: Ref) -> Obj | None:
        return self._get(ref, JSON)

    def version_of(self, ref: Ref) -> str | None:
        """None if the object does not exist. Its contents are not sent."""
        return str(found["metadata"]["resourceVersion"]) if (found := self._get(ref, _METADATA)) else None

    def _get(self, ref: Ref, accept: str) -> Obj | None:
        try:
            return self.request("GET", ref.path, accept=accept)
        except ApiError as error:
            if error.is_absence_of(ref):
                return None
            raise

    def read(self, view: type[V], namespace: str, name: str) -> V | None:
        """For a view that fixes its kind."""
        found = self.get(view.own_kind().ref(namespace, name))
        return None if found is None else view(found, view.own_kind())

    def read_all(self, view: type[V], namespace: str = "", **options: Any) -> Iterator[V]:
        return (view(found, view.own_kind()) for found in self.items(view.own_kind(), namespace, **options))

    def is_ready(self) -> bool:
        with self._transport_errors():
            return self._send("GET", "/readyz", None, None, {}, self._timeout).data == b"ok"

    def page(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        token: str = "",
        limit: int = PAGE_SIZE,
        metadata_only: bool = False,
        cached: bool = False,
    ) -> Obj:
        """A `cached` list spares etcd, and may be a moment behind."""
        query = compact(labelSelector=labels, fieldSelector=fields, limit=limit, **{"continue": token})
        if cached and not token:  # The usual version for this, 0, would make the API server ignore the limit.
            query |= {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}
        return self.request("GET", kind.path(namespace), query=query, accept=_METADATA_LIST if metadata_only else JSON)

    def pages(self, kind: Kind, namespace: str = "", **options: Any) -> Iterator[Obj]:
        token = ""
        while True:
            yield (page := self.page(kind, namespace, token=token, **options))
            if not (token := page["metadata"].get("continue")):
                return

    def items(self, kind: Kind, namespace: str = "", **options: Any) -> Iterator[Obj]:
        for page in self.pages(kind, namespace, **options):
            yield from page["items"] or ()

    def label_values(self, kind: Kind, namespace: str, label: str) -> dict[tuple[str, str], str]:
        """By namespace and name, for the objects that have the label."""
        listed = (View(each, kind) for each in self.items(kind, namespace, labels=label, metadata_only=True))
        return {(each.namespace, each.name): each.labels[label] for each in listed}

    def create(self, kind: Kind, body: Obj) -> Obj:
        path = kind.path(body["metadata"].get("namespace", ""))
        return self.request("POST", path, body, query={"fieldManager": FIELD_MANAGER})

    def apply(self, ref: Ref, body: Obj) -> Obj:
        query = {"fieldManager": FIELD_MANAGER, "force": "true"}
        return self.request("PATCH", ref.path, body, query=query, content_type=APPLY_PATCH)

    def patch(self, ref: Ref, patch: Obj | list[Obj], subresource: str = "") -> Obj:
        content_type = JSON_PATCH if isinstance(patch, list) else MERGE_PATCH
        return self.request("PATCH", f"{ref.path}/{subresource}".rstrip("/"), patch, content_type=content_type)

    def set_status(self, ref: Ref, observed: Obj, status: Obj) -> Obj:
        """Replaces the status, unless the object has changed since it was `observed`."""
        # Left out, labels and annotations would stay but lose their owner, and no later apply could remove them.
        metadata = {key: value for key, value in observed["metadata"].items() if key != "managedFields"}
        return self.request("PUT", f"{ref.path}/status", ref.kind.new(metadata, status=status))

    def delete(self, ref: Ref, observed: Obj, **more: object) -> Obj:
        """Deletes the object, unless it has changed or been replaced since it was `observed`."""
        options = {"preconditions": preconditions(observed), "propagationPolicy": "Background"} | more
        return self.request("DELETE", ref.path, options)

    def evict(self, ref: Ref, observed: Obj) -> Obj:
        """Asks a pod to go, within its disruption budget, unless it has been replaced since it was `observed`."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": ref.name}}
        options = {"preconditions": {"uid": observed["metadata"]["uid"]}}
        return self.request("POST", f"{ref.path}/eviction", eviction | {"deleteOptions": options})

    def stream(self, path: str, query: Obj, silence: float) -> urllib3.BaseHTTPResponse:
        """An answer whose body is yet to be read. The caller closes it."""
        return self._send("GET", path, query, None, {"Accept": JSON}, silence)

    def watch(
        self, kind: Kind, namespace: str, version: str, *, seconds: int, labels: str = "", fields: str = ""
    ) -> Iterator[tuple[str, Obj]]:
        """Changes after `version`, for `seconds`. A socket that stays silent for longer counts as broken."""
        query = compact(watch="true", allowWatchBookmarks="true", resourceVersion=version, timeoutSeconds=seconds)
        query |= compact(labelSelector=labels, fieldSelector=fields)
        response = self._send("GET", kind.path(namespace), query, None, {"Accept": JSON}, seconds + min(seconds, 5))
        try:
            with self._transport_errors():
                for line in response:
                    change = read_stored(line)
                    if change["type"] == "ERROR":
                        raise ApiError(change["object"].get("code", 500), change["object"].get("message", ""))
                    yield change["type"], change["object"]
        finally:
            response.close()
            response.release_conn()

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Obj | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> Obj:
        # Escapes would do for JSON, but an apply is parsed as YAML, which has no surrogate pairs.
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        response = self._send(
            method, path, query, data, {"Accept": accept, "Content-Type": content_type}, self._timeout
        )
        with self._transport_errors():
            answer: Obj = read_stored(response.data)
        return answer

    def _send(
        self, method: str, path: str, query: Obj | None, data: bytes | None, headers: dict[str, str], silence: float
    ) -> urllib3.BaseHTTPResponse:
        url = f"{self.connection.url}{path}{'?' + urlencode(query) if query else ''}"
        resource = _RESOURCE.sub(r"\1\2", path)
        for _ in range(_ATTEMPTS):
            if (pause := self._paused_until.get(resource, 0) - time.monotonic()) > _LONGEST_WAIT:
                raise ApiError(429, f"the API server asked for a pause on {resource}", retry_after=pause)
            if GIVES_WAY.get():
                time.sleep(self._limit.until_half_full())
            time.sleep(max(pause, self._limit.reserve()))
            sent_at = time.monotonic()
            with self._transport_errors():
                response = self._open(method, url, data, headers, silence)
                self._on_response(method, response.status)
                if response.status < 300:
                    return response
                error = _error_in(response, path)
            if error.code == 401 and self.connection.renew(sent_at):
                continue
            if not error.asks_for_pause:
                break
            # One kind may be in trouble alone, as when its conversion webhook is down.
            self._paused_until[resource] = time.monotonic() + (error.retry_after or 1)
        raise error

    def _open(
        self, method: str, url: str, data: bytes | None, headers: dict[str, str], silence: float
    ) -> urllib3.BaseHTTPResponse:
        """A pooled connection may have died, above all while Lambda had the process frozen."""
        pool, used_at = self.connection.pool, self._live._used_at
        self._live._used_at = time.time()
        if time.time() - used_at > _LONGEST_IDLE:  # A NAT gateway forgets one without a word to either end.
            pool.clear()
        send = partial(
            pool.urlopen,
            method,
            url,
            body=data,
            headers=headers | compact(Authorization=self.connection.authorization()) | {"User-Agent": "ebbtide"},
            timeout=urllib3.Timeout(connect=self._timeout, read=silence),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        try:
            return send()
        except (urllib3.exceptions.ProtocolError, urllib3.exceptions.SSLError):
            pool.clear()
            if method != "GET":  # It may have taken effect.
                raise
            return send()

    @contextmanager
    def _transport_errors(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError, json.JSONDecodeError) as error:
            raise ApiError(0, f"no answer from the API server at {self.connection.url}: {root_cause(error)}") from error


def preconditions(observed: Obj) -> Obj:
    return {key: observed["metadata"][key] for key in ("uid", "resourceVersion")}


def _error_in(response: urllib3.BaseHTTPResponse, path: str) -> ApiError:
    status = json.loads(response.data) if response.headers.get("Content-Type", "").startswith(JSON) else {}
    hint = "; is its CRD installed? Run `ebbtide install`" if response.status == 404 else ""
    message = dig(status, "message") or f"the API server answered {response.status} for {path}{hint}"
    delay = response.headers.get("Retry-After", "")
    return ApiError(response.status, message, status, min(int(delay), 300) if delay.isdecimal() else 0)
