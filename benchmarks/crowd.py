"""One new Stack beside thousands of others. Run `uv run -m benchmarks.crowd`."""

import argparse
import itertools
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed import SPEC, UNCAPPED, UNLIMITED, additions, cpu_seconds, peak_megabytes
from ebbtide.controllers.workspace.decide import QUIET_START
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.kinds import NAMESPACE
from ebbtide.kube.settings import ClusterSettings
from ebbtide.resources.kinds import STACK
from tests.support.commands import serving

# With no scheduler, every pod stays Pending.
FLAGS = {"kube-controller-manager": ["--controllers=statefulset-controller", "--kube-api-qps=1000"]}
STUCK, AT_RESTART, SAMPLES, PAUSE_SECONDS, QUIET_SECONDS = 2000, 5000, 15, 0.2, 3
DEFAULTS = AllSettings()


class Bench:
    def __init__(self, cluster, kube):
        self._cluster, self._kube, self._numbers = cluster, kube, itertools.count()
        for name in ("crowd", "team"):
            kube.create(NAMESPACE, NAMESPACE.new({"name": name}))
        self._added = additions(kube, "team")
        self._idle, self.kubeconfig = None, cluster.kubeconfig

    def serving(self, *flags):
        return serving(self._cluster.kubeconfig, self._cluster.folder, *flags)

    def report_new_stack(self, beside, goes_on=lambda: False):
        """From sending a Stack until it has its StatefulSet. The peer is the answer to that one request."""
        answers, times = [], []
        while len(times) < SAMPLES or goes_on():
            began, stack = time.perf_counter(), create(self._kube, "team", next(self._numbers))
            answers.append(1000 * (time.perf_counter() - began))
            next(self._added)
            times.append(1000 * (time.perf_counter() - began))
            self._kube.request("DELETE", STACK.ref_to(stack).path)  # Or it would keep its slot.
            time.sleep(PAUSE_SECONDS)
        medians = statistics.median(times), statistics.median(answers)
        self._idle = self._idle or medians
        cells = " | ".join(f"{now:.0f} ms | {now / idle:.2f}" for now, idle in zip(medians, self._idle, strict=True))
        print(f"| {beside} | {len(times)} | {cells} | {max(times):.0f} ms |", flush=True)

    def report_rest(self, host, what):
        def so_far():
            return host.metric("ebbtide_api_requests_total"), cpu_seconds([host.process.pid])

        before = so_far()
        time.sleep(DEFAULTS.sweep_interval)
        rate, cores = ((new - old) / DEFAULTS.sweep_interval for old, new in zip(before, so_far(), strict=True))
        share, peak = rate / DEFAULTS.kube_api_qps, peak_megabytes([host.process.pid])
        print(
            f"At rest with {what}: {rate:.2f} requests/s, {share:.1%} of the rate; {cores:.2f} cores, {peak:.0f} MB",
            flush=True,
        )


def create(kube, namespace, number):
    return kube.create(STACK, STACK.new({"name": f"s{number}", "namespace": namespace}, spec=SPEC))


def add_crowd(path, numbers):
    kube = kubeconfig.connect(ClusterSettings.read({"kubeconfig": str(path), "kube-api-qps": 0}, ""))
    with ThreadPoolExecutor(4) as creators:
        list(creators.map(lambda number: create(kube, "crowd", number) and None, numbers))


def is_busy(host):
    return host.metric("ebbtide_forwarder_backlog") > 10


def settle(host):
    written = None
    while written != (written := host.metric("ebbtide_writes_total")) or is_busy(host):
        time.sleep(QUIET_SECONDS)


def capped(bench):
    with bench.serving() as host, ProcessPoolExecutor(1) as flooder:
        bench.report_new_stack("Nothing")
        flood = flooder.submit(add_crowd, bench.kubeconfig, range(STUCK))
        bench.report_new_stack(f"A flood of {STUCK:,}, while it is sent", lambda: not flood.done())
        bench.report_new_stack("Its backlog", lambda: is_busy(host))
        settle(host)
        time.sleep(QUIET_START + DEFAULTS.sweep_interval)  # Until the Workspaces have said what they wait for.
        settle(host)
        bench.report_new_stack(f"{STUCK:,} stuck, most waiting for a slot")
        bench.report_rest(host, "those")


def uncapped(bench):
    def get_stuck(numbers):
        with bench.serving(*UNLIMITED, "--sweep-interval=10s") as host:
            add_crowd(bench.kubeconfig, numbers)
            while host.metric("ebbtide_writes_total", verb="status", kind="Workspace") < len(numbers):
                time.sleep(QUIET_SECONDS)
            settle(host)

    with bench.serving(*UNCAPPED):
        bench.report_new_stack("Nothing")
    get_stuck(range(STUCK))
    with bench.serving(*UNCAPPED) as host:
        settle(host)
        bench.report_new_stack(f"{STUCK:,} stuck, each waiting for its pod")
        bench.report_rest(host, "those")
    get_stuck(range(STUCK, AT_RESTART))
    with bench.serving(*UNCAPPED) as host:
        bench.report_new_stack(f"A restart with {AT_RESTART:,} stuck", lambda: is_busy(host))


def main():
    scenes = {scene.__name__: scene for scene in (capped, uncapped)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=scenes, default=scenes)
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            cluster = Cluster(Path(folder), tools.fetch(), FLAGS)
            with cluster.running() as kube:
                print(
                    f"| A new Stack, {name}, beside | Samples | Median | / idle | Its create call | / idle | Slowest |"
                )
                scenes[name](Bench(cluster, kube))


if __name__ == "__main__":
    main()
