"""What a node does for the pods: it runs the real agent, whose engine is a stand-in for OpenTofu."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from ebbtide.agent import execute, loop
from ebbtide.common.times import format_time
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import POD
from ebbtide.kube.objects import is_deleting, label
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update.records import Usage
from ebbtide.resources.workspace.view import WorkspaceView
from tests.faults.engine import Engine
from tests.faults.rules import require
from tests.faults.tasks import NEVER

_START_SECONDS = 1
_STOP_SECONDS = 12


class Node:
    def __init__(self, run):
        self._run, self._tasks, self._mirror = run, run.tasks, run.mirror
        #: By the pod's UID.
        self._containers = {}
        self.engine = Engine(run)
        #: By the pod's disk: the engine, at work for that pod's Workspace.
        self._engines = {}
        self.cloud, self.applied = self.engine.cloud, self.engine.applied
        #: Executions by the Update's name, and agents that crashed.
        self.executed, self.crashes = Counter(), 0

    @contextmanager
    def in_charge(self):
        with (
            patch.object(loop, "Watcher", lambda *_, **__: SimpleNamespace(run=lambda stop: None)),
            patch.object(execute.sources, "prepare", lambda source, workdir, *_: workdir),
            patch.object(execute, "choose_engine", lambda spec, project: self._engines[project]),
        ):
            yield

    def running(self):
        """The Workspaces in which an engine is at work."""
        return {each.workspace for each in self._containers.values() if each.is_busy and not each.task.dead}

    def notice(self, change):
        if change.kind == WORKSPACE and _is_assigned(change.new):
            for container in self._containers.values():
                if container.workspace == change.name:
                    container.put(None)
        elif change.kind == POD and (change.new is None or is_deleting(change.new)):
            if (container := self._containers.get(change.old["metadata"]["uid"])) and container.task:
                self._tasks.kill(container.task)
            if change.new is None:
                self._containers.pop(change.old["metadata"]["uid"], None)
            elif not is_deleting(change.old):
                self._containers[change.new["metadata"]["uid"]] = _Container(self._tasks, change.new, _STOP_SECONDS)
        elif change.kind == POD and change.old is None and label(change.new, names.WORKSPACE_LABEL):
            self._containers[change.new["metadata"]["uid"]] = _Container(self._tasks, change.new, _START_SECONDS)

    def next_time(self):
        return min((container.due for container in self._containers.values()), default=NEVER)

    def tend(self):
        """Starts, restarts or removes one pod, if any is due."""
        for container in self._containers.values():
            if container.due <= self._tasks.now:
                pod, container.due = self._mirror.get(POD, container.pod), NEVER
                self._run.remove(POD, container.pod) if is_deleting(pod) else self._start(container, pod)
                return True
        return False

    def _start(self, container, pod):
        def serve():
            try:
                agent.serve()
            finally:
                if self._containers.get(uid) is container:
                    container.due, container.died_at = self._tasks.now + _START_SECONDS, self._tasks.now
                    self.crashes += 1

        run, uid, now = self._run, pod["metadata"]["uid"], format_time(self._tasks.now)
        token = run.site.token_of(pod["spec"]["serviceAccountName"], run.namespace)
        kube = Kube(replace(run.lab.connection, authorization=lambda: f"Bearer {token}"), timeout=run.TIMEOUT)
        supervisor = SimpleNamespace(run=lambda *order: self._execute(container, kube, *order))
        agent = loop.Agent(kube, WORKSPACE.ref(run.namespace, container.workspace), uid, supervisor)
        agent._wakeups, container.is_busy = container, False
        container.is_woken = _is_assigned(self._mirror.get(WORKSPACE, container.workspace))
        container.task = self._tasks.spawn(f"agent {container.workspace}", serve)
        state = {"name": names.MAIN_CONTAINER, "ready": True, "state": {"running": {"startedAt": now}}}
        if container.died_at:
            state["lastState"] = {"terminated": {"exitCode": 1, "finishedAt": format_time(container.died_at)}}
        elif run.has_node:
            binding = {"metadata": {"name": container.pod}, "target": {"name": run.namespace}}
            run.request("POST", f"{POD.ref_to(pod).path}/binding", binding)
        run.set_running(container.pod, containerStatuses=[state])

    def _execute(self, container, kube, workspace, update, interrupt):
        """In place of the worker's process."""
        self._tasks.die_if_dead()
        self.executed[name := update.name] += 1
        require(self.executed[name] == 1, "no Update runs twice", name)
        container.is_busy = True
        self._run.rules.check_start(container.workspace, update.raw)
        (disk := self._run.lab.folder / "pods" / container.uid).mkdir(parents=True, exist_ok=True)
        self._engines[disk] = SimpleNamespace(run=partial(self.engine.run, workspace))
        result = execute.execute(kube, workspace, update, disk, interrupt)
        container.is_busy = False
        self._tasks.die_if_dead()
        self._run.say(f"   {result.reason}: {result.message}")
        return replace(result, conditions=[*result.conditions, Usage(2**28, 500).condition()])


def _is_assigned(workspace):
    return bool(workspace and WorkspaceView(workspace).assignment)


class _Container:
    """Also the agent's queue of wake-ups."""

    def __init__(self, tasks, pod, delay):
        self._tasks, self.due = tasks, tasks.now + delay
        self.pod, self.workspace = pod["metadata"]["name"], label(pod, names.WORKSPACE_LABEL)
        self.uid = pod["metadata"]["uid"]
        self.task, self.died_at, self.is_busy, self.is_woken = None, None, False, False

    def put(self, _):
        self.is_woken = True
        if self.task and self.task.ready_at == NEVER:
            self.task.ready_at = self._tasks.now

    def get(self):
        if not self.is_woken:
            self._tasks.pause(NEVER)
        self._tasks.die_if_dead()
        self.is_woken = False
