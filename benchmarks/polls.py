"""Polls of a branch for each Stack, with no cache. Run `uv run -m benchmarks.polls`."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import FLAGS, cpu_seconds
from ebbtide.controllers.stack import CONTROLLER, wakes
from ebbtide.dev import tools
from ebbtide.dev.cluster import Cluster
from ebbtide.git.urls import branch_key
from ebbtide.hosts.settings import AllSettings
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Resync, Wake
from tests.support import git

SIZES, LISTED = (500, 5000), 20


def add_stack(kube, repository, number):
    """Each has the repository under another name, so that git's own work stays the same."""
    repository.folder.with_name(f"{repository.folder.name}-{number}").symlink_to(repository.folder)
    url = f"{repository.url}-{number}"
    metadata = {"name": f"s{number}", "namespace": "default", "labels": {names.SOURCE: branch_key(url, "main")}}
    kube.create(STACK, STACK.new(metadata, spec={"stack": "dev", "projectRepo": url, "branch": "main"}))


def polls_of_a_resync(kube):
    markers, polls = [Resync()], {}
    dispatch = Dispatcher(
        Context(kube, AllSettings()), [CONTROLLER], lambda event, _: markers.append(hints.read(event))
    )
    while markers:
        if isinstance(marker := markers.pop(), Resync):
            dispatch(marker.event())
        elif isinstance(marker, Wake) and marker.function == wakes.POLL:
            polls[marker.name] = replace(marker, due=None)
    return dispatch, list(polls.values())


def cost(cluster, dispatch, polls):
    """Milliseconds for each poll, and those of the cluster's CPU."""
    servers = [process.pid for process in cluster.processes.values()]
    began, cpu = time.perf_counter(), cpu_seconds(servers)
    for poll in polls:
        dispatch(poll.event())
    spent = time.perf_counter() - began, cpu_seconds(servers) - cpu
    return " | ".join(f"{1000 * each / len(polls):.1f}" for each in spent)


def main():
    with tempfile.TemporaryDirectory() as folder:
        cluster, made = Cluster(Path(folder), tools.fetch(), FLAGS), 0
        with cluster.running() as kube, git.daemon(Path(folder)) as new_repository, ThreadPoolExecutor(4) as creators:
            (repository := new_repository("project")).commit({})
            print(
                "| Branches | A poll, ms | The cluster's CPU, ms | With a list by label, ms | The cluster's CPU, ms |"
            )
            for size in SIZES:
                list(creators.map(lambda number: add_stack(kube, repository, number), range(made, size)))
                repository.commit({"size": str(made := size)})
                dispatch, polls = polls_of_a_resync(kube)
                assert len(polls) == size
                listing = cost(cluster, dispatch, [replace(poll, about=()) for poll in polls[:LISTED]])
                print(f"| {size:,} | {cost(cluster, dispatch, polls[LISTED:])} | {listing} |", flush=True)
                assert all('"commit"' in each["metadata"]["annotations"][names.REVISION] for each in kube.items(STACK))


if __name__ == "__main__":
    main()
