"""A pass beside an unpaged list and a bare loop over pages. Run `uv run -m benchmarks.cleanup [COUNT:BYTES ...]`."""

import base64
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.kube.kinds import CONFIG_MAP, NAMESPACE
from ebbtide.resources.kinds import CLEANUP_POLICY
from tests.support.commands import EBBTIDE
from tests.support.proxy import Proxy

SIZES = ("1000:100000", "10000:20000", "100000:1000")
# The first only shortens the filling. A compaction would expire tokens, which the bare loops cannot survive.
FLAGS = {"etcd": ["--unsafe-no-fsync"], "kube-apiserver": ["--etcd-compaction-interval=0"]}
TARGET = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["litter"], "labelSelector": "*"}


def fill(kube, count, size):
    kube.create(NAMESPACE, NAMESPACE.new({"name": "litter"}))
    text = base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode()

    def create(number):
        kube.create(CONFIG_MAP, CONFIG_MAP.new({"name": f"o{number}", "namespace": "litter"}, data={"text": text}))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(create, range(count)))


def commands(config, policy):
    contender = [sys.executable, "-m", "benchmarks.cleanup_contenders"]
    return {
        "gc run --dry-run": [*EBBTIDE, "gc", "run", policy, "--dry-run", "-ojson", f"--kubeconfig={config}"],
        "the same, all match": [
            *EBBTIDE,
            "gc",
            "run",
            policy.with_stem("all"),
            "--dry-run",
            "-ojson",
            f"--kubeconfig={config}",
        ],
        "its scan alone": [*contender, "scan", config, policy],
        "unpaged list": [*contender, "unpaged", config, "gzip"],
        "unpaged, no gzip": [*contender, "unpaged", config, "identity"],
        "pages from etcd": [*contender, "pages", config, "etcd"],
        "floor": [*contender, "pages", config, "cache"],
    }


def memory(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(argv, server, count):
    Path(f"/proc/{server}/clear_refs").write_text("5")  # Resets its peak.
    resident, cpu, began = memory(server, "VmRSS"), cpu_seconds(server), time.perf_counter()
    # Through a small process, as a child's peak starts from that of its parent.
    launcher = [sys.executable, "-S", "-m", "benchmarks.peak"]
    done = subprocess.run([*launcher, *argv], capture_output=True, text=True, check=True)
    whole, report = time.perf_counter() - began, json.loads(done.stdout)
    assert report["scanned"] >= count, report
    return {
        "whole s": whole,
        "scan s": report.get("seconds", float("nan")),
        "peak MB": int(done.stderr.split()[-1]) / 1000,
        "server CPU s": cpu_seconds(server) - cpu,
        "server +MB": memory(server, "VmHWM") - resident,
    }


def compare(count, size, folder):
    cluster = Cluster(folder, tools.fetch(), FLAGS)
    policy = folder / "none.json"
    for stem, age in (("none", "30d"), ("all", "1s")):
        spec = {"target": TARGET, "when": {"olderThan": age}, "maxDeletes": count}
        policy.with_stem(stem).write_text(json.dumps(CLEANUP_POLICY.new({"name": stem}, spec=spec)))
    with cluster.running() as admin, Proxy(cluster, folder / "proxied", cluster.token) as proxy:
        # Its work on the same cores would be charged to whichever contender ran then.
        cluster.processes["kube-controller-manager"].kill()
        fill(admin, count, size)
        # As in any live cluster, the last write was not to the kind that is swept.
        admin.create(NAMESPACE, NAMESPACE.new({"name": "other"}))
        server, contenders = cluster.processes["kube-apiserver"].pid, commands(cluster.kubeconfig, policy)
        rows = {name: [] for name in contenders}
        for _ in range(5 if count < 100_000 else 3):
            for name, argv in contenders.items():
                rows[name].append(measure(argv, server, count))
        medians = {name: {k: statistics.median(row[k] for row in rows[name]) for k in rows[name][0]} for name in rows}
        for name, argv in commands(proxy.kubeconfig, policy).items():  # Apart, so that the proxy slows nothing timed.
            proxy.requests.clear()
            subprocess.run(argv, capture_output=True, check=True)
            medians[name] |= {"MB read": sum(r.received for r in proxy.requests) / 1e6, "requests": len(proxy.requests)}
    print(f"\n{count} objects of {size} bytes")
    for name, row in medians.items():
        print(f"  {name:<20}", "  ".join(f"{key} {round(value, 2)}" for key, value in row.items()))
    for name in ("unpaged list", "unpaged, no gzip"):
        print(f"  {name} / gc run: {medians[name]['whole s'] / medians['gc run --dry-run']['whole s']:.2f}")
    print(f"  scan / floor: {medians['its scan alone']['scan s'] / medians['floor']['scan s']:.2f}", flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program has its bytecode.
    for chosen in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as temporary:
            compare(*map(int, chosen.split(":")), Path(temporary))
