"""Runs Updates through the agent's `execute` in the test's own process, against a real API server and with no pod."""

import gzip
import json
import uuid

from ebbtide.agent.execute import execute
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.kube.kinds import SECRET, STATEFUL_SET
from ebbtide.kube.objects import secret_data
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK_PLAN, UPDATE, WORKSPACE
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.update import records, runs
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView

STATE = names.state_secret("app", "dev")


class Bench:
    def __init__(self, world, **env):
        self.world, self.workdir = world, world.folder / "pod"
        self.project = self.workdir / "project"
        self.project.mkdir(parents=True)
        self.workspace, self.stack, self.name = {"local": {"dir": str(self.project)}}, {"name": "dev"}, None
        variables = [
            {"name": name, "value": value} if isinstance(value, str) else {"name": name, "valueFrom": value}
            for name, value in env.items()
        ]
        container = {"name": names.MAIN_CONTAINER, "image": "none", "env": variables}
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
        spec = {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template}
        world.create(STATEFUL_SET, "app" + names.CHILD_SUFFIX, spec=spec)

    def run(self, type_="up", reason=runs.SUCCEEDED, annotations=None, **spec):
        self.name = f"app-{uuid.uuid4().hex[:8]}"
        state = names.state_secret("app", spec.get("stackName", "dev"))
        results = names.log_secret(self.name), names.outputs_secret(self.name), names.plan_secret(self.name)
        for secret in (state, names.state_history(state), names.state_record("app"), *results):
            if not self.world.get(SECRET, secret):
                self.world.create(SECRET, secret)
        if names.PLANS in (annotations or {}):
            self.world.create(STACK_PLAN, self.name)
        where = {"namespace": self.world.namespace}
        workspace = WORKSPACE.new(where | {"name": "app"}, spec=self.workspace | {"stacks": [self.stack]})
        spec = {"workspaceName": "app", "stackName": "dev", "type": type_} | spec
        update = self.world.create(UPDATE, self.name, {"annotations": annotations or {}}, spec=spec)
        result = execute(self.world.kube, WorkspaceView(workspace), UpdateView(update), self.workdir, Interrupt())
        assert result.reason == reason, f"{result.message}\n{self.log()}"
        return result

    def plan(self, type_="up", **more):
        """Returns the annotations that apply it, and the plan as people see it."""
        self.run("preview", annotations={names.PLANS: type_}, **more)
        approved = {names.APPLIES: self.name, names.APPROVED_BY: "alice"}
        return approved, PlanView(self.world.get(STACK_PLAN, self.name)).document

    def set_env(self, **env):
        (container,) = self.world.get(STATEFUL_SET, "app-workspace")["spec"]["template"]["spec"]["containers"]
        container["env"] += [{"name": name, "value": value} for name, value in env.items()]
        self.world.patch(STATEFUL_SET, "app-workspace", spec={"template": {"spec": {"containers": [container]}}})

    def configure(self, **values):
        self.stack["config"] = [{"key": key, "value": value} for key, value in values.items()]

    def log(self):
        return self._data(names.log_secret(self.name))["log"].decode()

    def outputs(self):
        return {key: json.loads(text) for key, text in self._data(names.outputs_secret(self.name)).items()}

    def state(self):
        return json.loads(gzip.decompress(self._data(STATE)["tfstate"]))

    def _data(self, name):
        return secret_data(self.world.get(SECRET, name))


def accepting(result):
    """The annotations with which the next run passes what stopped this one."""
    (found,) = [each for each in result.conditions if each.type == records.NEEDS_ACCEPTANCE]
    return {names.ACCEPT: found.message}


def pending(result):
    (found,) = [each for each in result.conditions if each.type == runs.CHANGES_PENDING]
    return found.status, found.reason, found.message
