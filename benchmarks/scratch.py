"""Passes and admission of `ebbtide serve`, beside bare requests. Run `uv run -m benchmarks.scratch [NODES ...]`."""

import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from benchmarks.cleanup import cpu_seconds, memory
from benchmarks.scratch_nodes import PODS, Kubelets, pod_spec
from ebbtide.controllers.scratch.nodes.observe import AT_ONCE
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.kube.kinds import NODE, POD
from ebbtide.kube.objects import is_observed
from ebbtide.resources.kinds import SCRATCH_POLICY
from tests.support.commands import serving
from tests.support.waiting import until
from tests.support.world import Site

SIZES = (100, 1000)
PASSES, REVIEWS = 3, 1000
# Both only shorten the filling.
FLAGS = {
    "etcd": ["--unsafe-no-fsync"],
    "kube-apiserver": ["--disable-admission-plugins=ServiceAccount,LimitRanger,ResourceQuota"],
}
POLICY = SCRATCH_POLICY.ref("", "all")


def bare_pass(cluster, admin):
    """The same requests on as many threads, parsed and counted."""
    headers = {"Authorization": f"Bearer {cluster.token}"}

    def visit(node):
        port = node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
        with urllib3.HTTPSConnectionPool("127.0.0.1", port, ca_certs=str(cluster.ca_file)) as kubelet:
            stats = kubelet.request("GET", "/stats/summary", headers=headers).json()
        query = {"fieldSelector": f"spec.nodeName={node['metadata']['name']}", "resourceVersion": "0"}
        return len(stats["pods"]) + len(admin.request("GET", POD.path(), query=query)["items"])

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return sum(pool.map(visit, admin.items(NODE))) // 2


def our_pass(admin):
    """An edit of the policy starts a pass at once, and the status shows its end."""
    admin.apply(
        POLICY,
        SCRATCH_POLICY.new(
            {"name": POLICY.name}, spec={"nodeSelector": "*", "interval": "1d", "reserve": time.time_ns() % 10**9}
        ),
    )
    return until(lambda: is_observed(found := admin.get(POLICY)) and found["status"], seconds=600)


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def passes(cluster, admin, server, count):
    rows, pid = [], server.process.pid
    for _ in range(PASSES):
        cpu = cpu_seconds(pid)
        seconds, status = timed(lambda: our_pass(admin))
        cpu = cpu_seconds(pid) - cpu
        assert (status["nodes"], status["unknownNodes"]) == (count, 0), status
        assert server.metric("ebbtide_scratch_bytes", figure="used") == count * PODS * Kubelets.USED
        floor, pods = timed(lambda: bare_pass(cluster, admin))
        assert pods == count * PODS
        rows.append((seconds, cpu, floor))
    seconds, cpu, floor = map(statistics.median, zip(*rows, strict=True))
    print(f"  pass {seconds:.2f} s, {1000 * seconds / count:.1f} ms a node, CPU {1000 * cpu / count:.1f} ms a node")
    print(f"  bare loop {floor:.2f} s; pass / bare loop {seconds / floor:.2f}")


def admission(server):
    request = {"uid": "u", "kind": {"kind": "Pod"}, "operation": "CREATE", "object": {"spec": pod_spec("")}}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    times, floors = [], []
    for number in range(-20, REVIEWS):
        if number == 0:
            before = server.metric("ebbtide_api_requests_total")
        seconds, answer = timed(lambda: server.post(body, {"Content-Type": "application/json"}, "/admit/scratch"))
        assert "patch" in answer.json()["response"]
        times.append(1000 * seconds)
        floors.append(1000 * timed(lambda: server.get("/healthz"))[0])
    requests = server.metric("ebbtide_api_requests_total") - before
    median, floor, worst = (
        statistics.median(times[20:]),
        statistics.median(floors[20:]),
        sorted(times[20:])[-REVIEWS // 100],
    )
    print(f"  admission: median {median:.2f} ms, 99% {worst:.2f} ms, first {times[0]:.0f} ms")
    print(f"  admission / GET /healthz {median / floor:.2f}; {requests:.0f} API requests for {REVIEWS} pods")


def compare(sizes, folder):
    cluster = Cluster(folder, tools.fetch(), FLAGS)
    with cluster.running() as admin, Kubelets(cluster.ca_file) as kubelets:
        # It would take the nodes for dead, and its work would be charged to whichever contender ran then.
        cluster.processes["kube-controller-manager"].kill()
        account = Site(cluster, admin).account
        for count in sizes:
            seconds, _ = timed(lambda count=count: kubelets.grow(admin, count))
            print(f"\n{count} nodes of {PODS} pods (made in {seconds:.0f} s)")
            with serving(account, folder, "--concerns=scratch", "--kube-api-qps=0", "--sweep-interval=1h") as server:
                passes(cluster, admin, server, count)
                admission(server)
                print(f"  peak {memory(server.process.pid, 'VmHWM'):.0f} MB", flush=True)
            admin.request("DELETE", POLICY.path)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program has its bytecode.
    with tempfile.TemporaryDirectory() as temporary:
        compare(sorted(map(int, sys.argv[1:] or SIZES)), Path(temporary))
