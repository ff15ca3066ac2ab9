"""The stack controller against a real API server, called by hand. The test plays the workspaces and their agents."""

import json
import time

from ebbtide.controllers import registry
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import kubeconfig
from ebbtide.kube.conditions import Condition
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import encode_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Counts
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from ebbtide.runtime import hints
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Wake


class ByHand:
    def __init__(self, world):
        self.world, self._due = world, []
        settings = AllSettings(kubeconfig=str(world.site.account_of("ebbtide-stack")), kube_api_qps=10_000)
        self._dispatch = Dispatcher(Context(kubeconfig.connect(settings), settings), registry.load_all(), self._store)

    def _store(self, event, delay):
        self._due += [] if delay else [hints.read(event)]

    def stack(self, name="app"):
        return StackView(self.world.get(STACK, name))

    def wake(self, *stacks):
        self._settle([Wake("stack", self.world.namespace, name) for name in stacks])

    def poll_inputs(self):
        self._settle([Wake("inputs", "", self.world.namespace)])

    def poll_branch(self, name="app"):
        """And the events that its writes would cause."""
        self._settle([Wake("source", "", self.stack(name).source_key)])
        self.wake(*(each["metadata"]["name"] for each in self.world.all(STACK)))

    def _settle(self, markers):
        self._due += markers
        while self._due:
            self._dispatch(self._due.pop(0).event())
            for workspace in () if self._due else map(WorkspaceView, self.world.all(WORKSPACE)):
                if not workspace.is_observed:
                    ready = workspace.conditions_with([Condition("Ready", True, "Succeeded")], time.time())
                    status = {"observedGeneration": workspace.generation, "conditions": ready}
                    self.world.kube.set_status(workspace.ref, workspace.raw, status)
                    self._due.append(Wake("stack", self.world.namespace, workspace.name))

    def running(self):
        return [stack.name for stack in map(StackView, self.world.all(STACK)) if stack.current_update]

    def end(self, name="app", reason=runs.SUCCEEDED, sensitive=(), also=(), **outputs):
        """Ends the Stack's run, and says which Stacks run then."""
        update = self.world.kube.read(UpdateView, self.world.namespace, self.stack(name).current_update.name)
        data = encode_data({key: json.dumps(value).encode() for key, value in outputs.items()})
        hidden = {"annotations": {names.SECRET_OUTPUTS: json.dumps(sensitive)}}
        self.world.create(SECRET, secret := names.outputs_secret(update.name), hidden, data=data)
        status = update.status_complete(reason, "", time.time(), [Counts(create=1).condition(), *also], outputs=secret)
        self.world.kube.set_status(update.ref, update.raw, status)
        self.wake(name)
        return self.running()

    def says(self, name="app"):
        stack = self.stack(name)
        state = stack.condition("Stalled") or stack.condition("Reconciling") or stack.condition("Ready")
        return f"{state.reason}: {state.message}"


def output(stack, key):
    return {"type": "Secret", "secret": {"name": f"{stack}-outputs", "key": key}}
