"""Nodes and pods for the scratch benchmark, and a port on loopback for the stats of each node."""

import asyncio
import json
import resource
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ebbtide.kube.kinds import NODE, POD
from tests.controllers.scratch import builders

PODS = 30
TIME = {"time": "2026-01-01T00:00:00Z"}


def pod_spec(node):
    main = builders.container(request="10Mi", mounts=["v0"])
    main["env"] = [{"name": f"SETTING_{number}", "value": "x" * 20} for number in range(8)]
    return builders.spec(main, builders.container("helper"), sizes=["1Gi"], nodeName=node)


def pod_stats(pod, used):
    """With the kubelet's other fields, which cost as much to parse as those that are read."""
    disk = TIME | dict.fromkeys(("availableBytes", "capacityBytes", "inodesFree", "inodes", "inodesUsed"), 10**9)
    cpu = TIME | dict.fromkeys(("usageNanoCores", "usageCoreNanoSeconds"), 10**9)
    fields = ("availableBytes", "usageBytes", "workingSetBytes", "rssBytes", "pageFaults", "majorPageFaults")
    load = {"cpu": cpu, "memory": TIME | dict.fromkeys(fields, 10**8), "startTime": TIME["time"]}
    empty, full = disk | {"usedBytes": 0}, disk | {"usedBytes": used}
    return load | {
        "podRef": {key: pod["metadata"][key] for key in ("name", "namespace", "uid")},
        "containers": [
            load | {"name": each["name"], "rootfs": empty, "logs": empty} for each in pod["spec"]["containers"]
        ],
        "volume": [full | {"name": "v0"}],
        builders.STORAGE: full,
    }


class Kubelets:
    USED = 10 * builders.MI

    def __init__(self, certificate):
        self._tls, self._loop, self._answers = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), asyncio.new_event_loop(), {}
        self._tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *details):
        self._loop.call_soon_threadsafe(self._loop.stop)

    def grow(self, kube, count):
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(partial(self._add, kube), [f"node-{n}" for n in range(len(self._answers), count)]))

    def _add(self, kube, name):
        listen = asyncio.start_server(partial(self._serve, name), "127.0.0.1", 0, ssl=self._tls)
        port = asyncio.run_coroutine_threadsafe(listen, self._loop).result().sockets[0].getsockname()[1]
        address = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        kube.create(NODE, builders.node(name, "100Gi", "90Gi", **address) | {"metadata": {"name": name}})
        wanted = (POD.new({"name": f"{name}-{n}", "namespace": "default"}, spec=pod_spec(name)) for n in range(PODS))
        body = json.dumps(builders.summary([pod_stats(kube.create(POD, pod), self.USED) for pod in wanted], name=name))
        self._answers[name] = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

    async def _serve(self, name, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(self._answers[name])
        writer.close()
