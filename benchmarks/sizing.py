"""A pass beside a bare loop of the same requests. Run `uv run -m benchmarks.sizing [VPAS[:NAMESPACES] ...]`."""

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

from benchmarks.cleanup import cpu_seconds
from ebbtide.common.times import format_time
from ebbtide.controllers.sizing import checkpoints
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.kube.kinds import NAMESPACE, POD
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning
from ebbtide.resources.kinds import CHECKPOINT, POD_METRICS, VPA
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from tests.controllers.sizing.fleet import DEFINITIONS, deployment_spec, pod_spec, vpa_spec

SIZES = ("500", "5000")
VPAS_PER_NAMESPACE = 100
# With no controller manager, nothing makes the account that a pod would need.
FLAGS = {"kube-apiserver": ["--disable-admission-plugins=ServiceAccount"]}


def past_week(now):
    """One pod's history of varied use, so that a checkpoint has a real one's size."""
    history, chance = History.new(Tuning()), random.Random(0)
    for at in range(int(now) - 8 * 86400, int(now) - 3600, 600):
        history.add_cpu("former", at, int(chance.lognormvariate(5.5, 0.7)))
        history.add_memory("former", at, int(chance.lognormvariate(20, 0.2)))
    return history


def fill(kube, count, namespaces):
    now = time.time()
    histories = {"main": past_week(now)}
    for number in range(namespaces):
        kube.create(NAMESPACE, NAMESPACE.new({"name": f"n{number}"}))

    def create(number):
        metadata = {"name": (name := f"app-{number}"), "namespace": f"n{number % namespaces}", "labels": {"app": name}}
        kube.create(DEPLOYMENT, DEPLOYMENT.new(metadata, spec=deployment_spec(name, ["main"])))
        pod = kube.create(POD, POD.new(metadata, spec=pod_spec(["main"])))
        kube.patch(POD.ref_to(pod), {"status": {"phase": "Running"}}, "status")
        vpa = kube.create(VPA, VPA.new(metadata, spec=vpa_spec(name)))
        kube.create(CHECKPOINT, checkpoints.render(VPA.ref_to(vpa), histories, now - 3600))
        usage = [{"name": "main", "usage": {"cpu": "300m", "memory": "500Mi"}}]
        kube.create(POD_METRICS, POD_METRICS.new(metadata, timestamp=format_time(now), containers=usage))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, range(count)))
    return histories


def measure(cluster, *args):
    server = cluster.processes["kube-apiserver"].pid
    launcher = [sys.executable, "-S", "-m", "benchmarks.peak", sys.executable, "-m", "benchmarks.sizing_contenders"]
    before = cpu_seconds(server)
    done = subprocess.run([*launcher, *map(str, args)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    peak = int(done.stderr.split()[-1]) / 1000
    return json.loads(done.stdout) | {"server CPU s": cpu_seconds(server) - before, "peak MB": peak}


def compare(folder, count, namespaces=0):
    cluster, namespaces = Cluster(folder, tools.fetch(), FLAGS), namespaces or max(1, count // VPAS_PER_NAMESPACE)
    with cluster.running(DEFINITIONS) as admin:
        cluster.processes["kube-controller-manager"].kill()
        fill(admin, count, namespaces)
        script, rows = folder / "requests.jsonl", {"pass": [], "bare loop": []}
        for _ in range(3 if count <= 1000 else 1):
            rows["pass"].append(measure(cluster, "pass", cluster.kubeconfig, script))
            rows["bare loop"].append(measure(cluster, "bare", cluster.kubeconfig, script))
            assert rows["pass"][-1]["writes"] == rows["bare loop"][-1]["writes"] == 2 * count, rows
    medians = {
        name: {key: statistics.median(row[key] for row in each) for key in each[0]} for name, each in rows.items()
    }
    print(f"\n{count} VPAs in {namespaces} namespaces")
    for name, row in medians.items():
        print(f"  {name:<10}", "  ".join(f"{key} {round(value, 2)}" for key, value in row.items()))
    print(f"  pass / bare loop: {medians['pass']['s'] / medians['bare loop']['s']:.2f}", flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program has its bytecode.
    for chosen in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as temporary:
            compare(Path(temporary), *map(int, chosen.split(":")))
