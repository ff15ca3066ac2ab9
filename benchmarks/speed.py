"""New Stacks until each has its Workspace and StatefulSet. Run `uv run --group benchmarks -m benchmarks.speed`."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from ebbtide.common.times import format_time
from ebbtide.controllers.stack.decide import decide as decide_stack
from ebbtide.controllers.stack.desired import read_desired
from ebbtide.controllers.stack.observed import Observed as ObservedStack
from ebbtide.controllers.workspace import decide as decide_workspace
from ebbtide.controllers.workspace.observed import Observed as ObservedWorkspace
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.kinds import NAMESPACE, STATEFUL_SET
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.workspace.view import WorkspaceView

SPEC = {"stack": "dev", "projectRepo": "https://git.example.com/infra", "commit": "a" * 40, "config": {"size": 3}}
# With no controller to make pods, each contender has the same work, and nothing else runs.
FLAGS = {"kube-controller-manager": ["--controllers=namespace-controller"]}
WARM_UP, SAMPLES, PAUSE_SECONDS = 10, 50, 0.1
# A contender that has failed must not hold the benchmark up for ever.
SILENCE_SECONDS = 600
CONTENDERS = ("floor", "kopf", "ebbtide")
UNCAPPED = ("--max-runs=0", "--max-runs-per-namespace=0")
UNLIMITED = ("--kube-api-qps=0", *UNCAPPED)


def templates():
    """The writes that Ebbtide decides on for a new Stack and a new Workspace."""
    identity = {"name": "the-name", "namespace": "its-namespace", "uid": "the-uid", "generation": 1}
    identity["creationTimestamp"] = format_time(time.time())
    stack = StackView(STACK.new(identity, spec=SPEC))
    first = decide_stack(ObservedStack(time.time(), stack, read_desired(stack), revision=SPEC["commit"])).writes
    workspace = next(write.body for write in first if write.ref.kind == WORKSPACE)
    workspace = workspace | {"metadata": workspace["metadata"] | identity}
    second = decide_workspace(
        ObservedWorkspace(time.time(), WorkspaceView(workspace), is_new=True), AllSettings()
    ).writes
    return {
        part: [(w.verb, w.ref.path, json.dumps({"status": w.body} if w.verb == "status" else w.body)) for w in writes]
        for part, writes in (("stack", first), ("workspace", second))
    }


@contextmanager
def contending(name, cluster):
    """Gives the ids of its processes. kopf has no rate limit and no cap on runs, so no one has."""
    folder = cluster.folder
    (folder / "templates").write_text(json.dumps(templates()))
    serve = ["-m", "ebbtide", "serve", f"--kubeconfig={cluster.kubeconfig}", "--port=0", *UNLIMITED]
    ours = [*serve, "--concerns=stack,workspace", f"--queue=sqlite:///{folder}/queue.db"]
    peer = ["-m", "benchmarks.speed_peers", name, cluster.kubeconfig, folder / "templates"]
    with (
        (folder / "contender.log").open("w") as log,
        subprocess.Popen([sys.executable, *(ours if name == "ebbtide" else peer)], stderr=log) as process,
    ):
        try:
            yield [process.pid]
        finally:
            process.kill()


def cpu_seconds(pids):
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pids):
    return sum(int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) for pid in pids) / 1000


def requests_so_far(kube):
    """Reads and writes, by the API server's own count."""
    families = text_string_to_metric_families(kube.stream("/metrics", {}, 30).data.decode())
    samples = [each for family in families if family.name == "apiserver_request" for each in family.samples]
    about_objects = [each for each in samples if each.labels["resource"] not in ("", "leases")]
    reads = sum(each.value for each in about_objects if each.labels["verb"] in ("GET", "LIST"))
    return reads, sum(each.value for each in about_objects if each.labels["verb"] in ("APPLY", "PATCH", "PUT"))


def additions(kube, namespace):
    """Of StatefulSets. Only their metadata is sent, so that watching costs the contenders little."""
    accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
    headers = {"Authorization": kube.connection.authorization(), "Accept": accept}
    url = f"{kube.connection.url}{STATEFUL_SET.path(namespace)}?watch=true&resourceVersion=0&timeoutSeconds=3600"
    return (
        line
        for line in kube.connection.pool.request(
            "GET", url, headers=headers, preload_content=False, timeout=SILENCE_SECONDS
        )
        if b'"ADDED"' in line[:20]
    )


def latencies(kube):
    kube.create(NAMESPACE, NAMESPACE.new({"name": "warm"}))
    added, found = additions(kube, "warm"), []
    for number in range(WARM_UP + SAMPLES):
        began = time.perf_counter()
        kube.create(STACK, STACK.new({"name": f"s{number}", "namespace": "warm"}, spec=SPEC))
        next(added)
        found.append(1000 * (time.perf_counter() - began))
        time.sleep(PAUSE_SECONDS)
    return found[WARM_UP:]


def measure(name, count):
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), tools.fetch(), FLAGS)
        with cluster.running() as kube, contending(name, cluster) as pids, ThreadPoolExecutor(4) as creators:
            latency = statistics.median(latencies(kube))
            kube.create(NAMESPACE, NAMESPACE.new({"name": "many"}))
            servers = [process.pid for process in cluster.processes.values()]
            added, before = additions(kube, "many"), (cpu_seconds(pids), cpu_seconds(servers), *requests_so_far(kube))
            began = time.perf_counter()
            for number in range(count):
                metadata = {"name": f"s{number}", "namespace": "many"}
                creators.submit(lambda metadata: kube.create(STACK, STACK.new(metadata, spec=SPEC)) and None, metadata)
            for _ in range(count):
                next(added)
            seconds, after = (
                time.perf_counter() - began,
                (cpu_seconds(pids), cpu_seconds(servers), *requests_so_far(kube)),
            )
            cpu, server_cpu, reads, writes = (new - old for old, new in zip(before, after, strict=True))
            return [seconds, cpu, server_cpu, peak_megabytes(pids), reads / count, writes / count, latency]


def row(count, name, figures):
    return f"| {count} | {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--rounds", type=int, default=1, help="the contenders take turns, and medians are printed")
    options = parser.parse_args()
    print("| Stacks | | Time, s | CPU, s | Cluster's CPU, s | Peak MB | Reads a Stack | Writes a Stack | Warm, ms |")
    for count in options.stacks:
        found = {name: [] for name in options.only}
        for name in list(options.only) * options.rounds:
            found[name].append(measure(name, count))
            print(row(count, name, found[name][-1]), file=sys.stderr)
        for name, rounds in found.items():
            print(row(count, name, map(statistics.median, zip(*rounds, strict=True))), flush=True)


if __name__ == "__main__":
    main()
