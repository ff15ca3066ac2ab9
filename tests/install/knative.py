"""Stands in for Knative. It does what the manifests say, by the delivery rules in Knative's source."""

import base64
import json
import random
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import sleep

import urllib3

from ebbtide.hosts.settings import AllSettings
from ebbtide.install.common import HOME
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import SERVICE_ACCOUNT, Kind
from ebbtide.kube.objects import compact
from ebbtide.kube.selectors import selector_text
from tests.install.pods import of_kind, pod_of

PING = "dev.knative.sources.ping"
_RETRIED = {404, 408, 409, 429, *range(500, 600)}
_CHANGES = {"ADDED": "add", "MODIFIED": "update", "DELETED": "delete"}


def matches(expression, attributes):
    """A dialect that is misspelt, which the Trigger's CRD would let through, is a KeyError."""
    ((dialect, terms),) = expression.items()
    return {
        "all": lambda: False not in [matches(term, attributes) for term in terms],
        "any": lambda: True in [matches(term, attributes) for term in terms],
        "not": lambda: not matches(terms, attributes),
        "exact": lambda: terms.items() <= attributes.items(),
    }[dialect]()


def passes(trigger, attributes):
    return matches({"all": trigger["spec"]["filters"]}, attributes)


def account_of(trigger):
    """The account that Knative makes for a Trigger."""
    name = f"{trigger['metadata']['name']}-oidc-eventing.knative.dev-trigger"
    assert len(name) <= 63, "Knative would hash this name"
    return name


def watched(source):
    """Each kind of an ApiServerSource, with the plural that Knative guesses, and its label selector."""
    for resource in source["spec"]["resources"]:
        single = resource["kind"].lower()
        plural = f"{single[:-1]}ies" if single.endswith("y") else f"{single}s"
        labels = selector_text(resource["selector"]) if "selector" in resource else ""
        yield Kind(resource["apiVersion"], resource["kind"], plural), labels


def ping():
    return {"type": PING, "source": f"/apis/v1/namespaces/{HOME}/pingsources/ebbtide"}, None


def change(kind, namespace, name, how="add"):
    """The attributes and data of an event in Reference mode."""
    extensions = {"apiversion": kind.api_version, "kind": kind.name, "namespace": namespace, "name": name}
    attributes = {"type": f"dev.knative.apiserver.ref.{how}", "source": "https://kubernetes.default.svc", **extensions}
    return attributes, compact(apiVersion=kind.api_version, kind=kind.name, namespace=namespace, name=name)


def binary(attributes, data):
    """The headers and body of an event."""
    headers = {
        f"Ce-{key}": value for key, value in ({"specversion": "1.0", "id": uuid.uuid4().hex} | attributes).items()
    }
    return (headers | {"Content-Type": "application/json"}, json.dumps(data).encode()) if data else (headers, b"")


class Serving:
    """Starts a Service when a request comes for it."""

    def __init__(self, site, objects):
        self._site, self._services = site, of_kind(objects, "Service")
        self._lock, self._running, self._pods = threading.Lock(), ExitStack(), {}

    def send(self, name, path, headers, body):
        with self._lock:
            if name not in self._pods:
                self._pods[name] = self._running.enter_context(pod_of(self._site, self._services[name]))
        return self._pods[name].post(body, headers, path)

    def scale_to_zero(self):
        with self._lock:
            self._running.close()
            self._pods.clear()

    @contextmanager
    def ingress(self):
        """Gives a URL to put before a Service's host name, as this machine cannot resolve that."""
        send = self.send

        class Route(BaseHTTPRequestHandler):
            def do_POST(self):
                host, _, path = self.path[1:].partition("/")
                body = self.rfile.read(int(self.headers["Content-Length"]))
                answer = send(host.removesuffix(f".{HOME}.svc.cluster.local"), f"/{path}", dict(self.headers), body)
                self.send_response_only(answer.status)
                self.end_headers()
                self.wfile.write(answer.data)

        with ThreadingHTTPServer(("127.0.0.1", 0), Route) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/"
            finally:
                server.shutdown()


class Eventing:
    """The Broker, its Triggers and the sources. Only its pauses are shorter than Knative's."""

    def __init__(self, site, objects, serving):
        self._site, self._serving, self._triggers = site, serving, of_kind(objects, "Trigger")
        self._source = objects["ApiServerSource", "ebbtide"]
        self._broker = objects["Broker", self._source["spec"]["sink"]["ref"]["name"]]
        self._delivery = self._broker["spec"]["delivery"]
        self.token = cache(lambda account, audience: site.token_of(account, audiences=[audience]))
        #: How often each change was passed on.
        self.copies = []
        for account in map(account_of, self._triggers.values()):
            site.admin.apply(SERVICE_ACCOUNT.ref(HOME, account), SERVICE_ACCOUNT.new({"name": account}))

    def publish(self, attributes, data):
        """The statuses that each Trigger met, with those of the dead-letter sink at the end."""
        headers, body = binary(attributes, data)
        chosen = {name: trigger for name, trigger in self._triggers.items() if passes(trigger, attributes)}
        return {name: self._deliver(trigger, headers, body) for name, trigger in chosen.items()}

    def _deliver(self, trigger, headers, body):
        statuses, said = self._try(trigger, trigger["spec"]["subscriber"], headers, body)
        if statuses[-1] >= 300:
            address = f"http://{trigger['spec']['subscriber']['ref']['name']}.{HOME}.svc.cluster.local"
            why = {"Ce-knativeerrorcode": str(statuses[-1]), "Ce-knativeerrordest": address}
            why["Ce-knativeerrordata"] = base64.b64encode(said).decode()
            assert len(why["Ce-knativeerrordata"]) <= 1024, "Knative's dispatcher would panic"
            statuses += self._try(trigger, self._delivery["deadLetterSink"], headers | why, body)[0]
        return statuses

    def _try(self, trigger, destination, headers, body):
        """The status of each attempt, and the last body."""
        if audience := destination.get("audience"):
            headers = headers | {"Authorization": f"Bearer {self.token(account_of(trigger), audience)}"}
        statuses, said = [], b""
        while not statuses or (statuses[-1] in _RETRIED and len(statuses) <= self._delivery["retry"]):
            sleep(0.02 * len(statuses))
            try:
                answer = self._serving.send(destination["ref"]["name"], destination.get("uri", "/"), headers, body)
            except urllib3.exceptions.HTTPError:
                statuses.append(502)
                continue
            # A body counts as a reply, and none of ours is an event.
            statuses.append(502 if answer.status < 300 and answer.data else answer.status)
            said = answer.data
        return statuses, said

    @contextmanager
    def watching(self, copies=(1,)):
        """Runs the ApiServerSource. How often it passes on a change is drawn from `copies`."""
        spec, stop = self._source["spec"], threading.Event()
        kube = kubeconfig.connect(AllSettings(kubeconfig=str(self._site.account_of(spec["serviceAccountName"]))))
        assert spec["mode"] == "Reference"
        annotations = self._broker["metadata"]["annotations"]
        assert annotations["messaging.knative.dev/async-handler"] == "true", "the source would wait for each delivery"
        channel, deliveries = ThreadPoolExecutor(4), []
        namespace = "" if spec.get("namespaceSelector") == {} else HOME

        def follow(kind, labels, version):
            dice = random.Random(kind.name)
            while not stop.is_set():
                for how, obj in kube.watch(kind, namespace, version, seconds=1, labels=labels):
                    metadata = obj["metadata"]
                    version = metadata["resourceVersion"]
                    if how in _CHANGES:
                        attributes, data = change(kind, metadata.get("namespace", ""), metadata["name"], _CHANGES[how])
                        attributes["id"] = uuid.uuid4().hex
                        self.copies.append(count := dice.choice(copies))
                        deliveries.extend(channel.submit(self.publish, attributes, data) for _ in range(count))

        # It throws its first list away, so what exists by now gives no event.
        starts = [
            (kind, labels, kube.page(kind, namespace, limit=1)["metadata"]["resourceVersion"])
            for kind, labels in watched(self._source)
        ]
        with channel, _in_threads(stop, [partial(follow, *start) for start in starts]):
            yield
        for delivery in deliveries:
            delivery.result()

    def pinging(self):
        stop = threading.Event()

        def tick():
            while not stop.wait(0.5):
                self.publish(*ping())

        return _in_threads(stop, [tick])


@contextmanager
def _in_threads(stop, jobs):
    """Unlike the product's loops, these fail the test when they raise."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            yield
        finally:
            stop.set()
            for future in futures:
                future.result()
