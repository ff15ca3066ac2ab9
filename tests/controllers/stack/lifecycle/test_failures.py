"""Runs that are cut short, doubled or left without their events."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import pytest

from ebbtide.dev import processes
from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import annotation
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.resources.update.view import UpdateView
from ebbtide.runtime import events
from ebbtide.runtime.hints import Changed
from tests.support.commands import serving
from tests.support.waiting import stays
from tests.support.world import PROBE


def agent_pid(world):
    return int((world.site.cluster.folder / "pods" / world.pod()["metadata"]["uid"] / "pid").read_text())


def outcomes(world):
    return sorted(UpdateView(update).outcome for update in world.all(UPDATE) if UpdateView(update).is_complete)


def test_more_events_for_a_running_update_cause_no_second_execution(live):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    refs = [kind.ref_to(obj) for kind in (STACK, WORKSPACE, UPDATE) for obj in live.all(kind)]
    bodies = [events.to_json(Changed.of(ref).event()) for ref in refs * 10]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda to, body: to.post(body, {"Content-Type": events.STRUCTURED}), cycle(live.site.servers[:2]), bodies
        )
    assert {answer.status for answer in answers} == {204}
    live.switch("hold", False)
    live.ended()
    stays(lambda: live.runs() == ["one"] and outcomes(live) == ["UpdateSucceeded"])


def test_a_run_goes_on_while_the_functions_restart(bare):
    bare.switch("hold", True)
    bare.stack(workspaceReclaimPolicy="Delete")
    with serving(bare.site.cluster.kubeconfig, bare.folder, "--local-node") as first:
        bare.until(bare.runs)
        first.process.kill()
    (bare.folder / "queue.db").unlink()
    with serving(bare.site.cluster.kubeconfig, bare.folder, "--local-node"):
        stays(lambda: not outcomes(bare))
        bare.switch("hold", False)
        bare.ended()
        bare.until(lambda: not bare.pod())
    assert bare.runs() == ["one"]


def test_the_resync_alone_takes_a_stack_to_reclaimed_when_every_event_is_lost(bare, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    keep(serving(bare.site.account, bare.folder, "--no-watch", "--sweep-interval=0.3"))
    bare.stack(workspaceReclaimPolicy="Delete")
    bare.condition("WorkspaceReclaimed", "Reclaimed")
    assert bare.runs() == ["one"]


@pytest.mark.long
def test_three_replicas_run_each_stack_once(bare, keep):
    keep(running(LocalNode(bare.kube, bare.folder / "pods", disposable=True).run))
    for _ in range(3):
        keep(serving(bare.site.account, bare.folder, "--sweep-interval=1"))
    for name in "abc":
        bare.stack(name, config={"word": name}, workspaceReclaimPolicy="Delete")
    for name in "abc":
        bare.condition("WorkspaceReclaimed", "Reclaimed", name)
    stays(lambda: sorted(bare.runs()) == ["a", "b", "c"])


def test_a_container_that_dies_fails_its_update_and_the_retry_meets_no_lock(live):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    os.kill(agent_pid(live), signal.SIGKILL)
    (aborted,) = live.until(lambda: [update for update in live.all(UPDATE) if UpdateView(update).is_complete])
    assert UpdateView(aborted).outcome == "Aborted"
    assert "container" in aborted["status"]["message"]
    live.switch("hold", False)
    live.ended()
    assert live.runs() == ["one", "one"]


def test_a_pod_that_is_deleted_stops_its_engine_politely_and_loses_no_state(live):
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    live.delete(POD, "app" + names.POD_SUFFIX)
    live.until(lambda: outcomes(live) == ["Aborted"])
    live.switch("hold", False)
    assert "1 added" in live.ended()["lastUpdate"]["message"]


def test_the_lock_that_a_killed_run_left_in_the_kubernetes_backend_is_released(live):
    backend = {"secret_suffix": "own", "namespace": live.namespace, "config_path": str(live.site.cluster.kubeconfig)}
    files = {"main.tf": PROBE, "backend.tf.json": json.dumps({"terraform": {"backend": {"kubernetes": backend}}})}
    live.commit = live.repository.commit(files)
    live.switch("hold", True)
    live.stack()
    live.until(live.runs)
    os.kill(agent_pid(live), signal.SIGKILL)
    live.until(lambda: outcomes(live))
    live.switch("hold", False)
    live.ended()
    assert "Releasing the lock" in live.cli("logs", "app").stdout


def test_a_deadline_ends_a_program_that_hangs(live):
    live.switch("hold", True)
    live.stack(annotations={names.DEADLINE: "5s"}, retryMaxBackoffDurationSeconds=None)
    live.ended("failed")
    assert outcomes(live) == ["DeadlineExceeded"]


def test_the_orphans_of_a_run_do_not_build_up(live):
    orphaning = PROBE.replace("test ! -e fail\n", "sleep 600 >/dev/null 2>&1 &\n")
    live.commit = live.repository.commit({"main.tf": orphaning})
    live.stack()
    for request in "ab":
        live.ended()
        live.ask_for_run(request)
    live.ended()
    agent = agent_pid(live)
    assert processes.with_variable(f"POD_UID={live.pod()['metadata']['uid']}") == [agent]
    assert not "".join(path.read_text() for path in Path(f"/proc/{agent}/task").glob("*/children"))


def test_a_first_run_that_is_killed_has_already_said_that_its_pod_has_the_state(live):
    live.commit = live.repository.commit({"main.tf": PROBE, "backend.tf": 'terraform {\n  backend "local" {}\n}\n'})
    live.switch("hold", True)
    live.stack(retryMaxBackoffDurationSeconds=None)
    live.until(live.runs)
    os.kill(agent_pid(live), signal.SIGKILL)
    live.ended("failed")
    assert live.condition("StateOnPod").status
    live.until(lambda: annotation(live.get(WORKSPACE), names.STATE_ON_POD) == live.pod()["metadata"]["uid"])
