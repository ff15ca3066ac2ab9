"""A stand-in for OpenTofu under the real guard, the cloud that it works on, and a person who tidies up after a kill."""

import itertools
import json
from collections import Counter, defaultdict
from functools import cached_property

from ebbtide.agent.engines import storage
from ebbtide.agent.engines.engine import Outcome
from ebbtide.agent.engines.tofu import events
from ebbtide.agent.plans.proposal import Difference, Proposal, Step
from ebbtide.agent.run.config import Value
from ebbtide.agent.state import snapshot
from ebbtide.agent.state.guard import key_of
from ebbtide.agent.state.rules import Changes
from ebbtide.agent.state.snapshot import Resource
from ebbtide.controllers.stack.lifecycle.schedule import MAX_RETRIES
from ebbtide.kube.kinds import SELF_REVIEW
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, STACK_PLAN
from ebbtide.resources.plan.view import PlanView
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update import runs

_STEP_SECONDS = 2.5
_THING = Resource("thing.one", "thing")


class Engine:
    """Each Stack has one thing, whose id the cloud chooses. It holds the commit and the config."""

    def __init__(self, run):
        self._run, self._tasks, self._ids = run, run.tasks, map(str, itertools.count(1))
        #: By Workspace: what its thing holds, the ids that exist, and the last state that was stored.
        self.cloud, self.things, self._stored = {}, defaultdict(set), {}
        self.applied = Counter()

    def run(self, workspace, job):
        name, guard, state = workspace.name, job.guard, job.cluster_state
        wanted = f"{dig(workspace.spec, 'git', 'ref')} {job.config['word'].value}"
        job.declare_backend(None, None)
        guard.recover(events.replay)
        with storage.cluster_state_taken(job):
            found = snapshot.read(state.read())
            if found.identity.serial < self._stored.get(name, 0):
                self._run.fail("no state is lost", name)
            guard.admit(found, f"the Secret {state.ref.name}", key_of(found.identity), in_cluster=True)
            try:
                self._tasks.sleep(_STEP_SECONDS)
                if job.spec.publishes_plan:
                    job.plans.publish(self._proposal(job, name, wanted, found))
                    return Outcome("Planned.", {}, {})
                if job.spec.type == "preview":
                    return Outcome("Planned.", {}, {}, self.cloud.get(name) != wanted)
                if job.spec.applies_plan:
                    job.plans.check(self._proposal(job, name, wanted, found))
                found = self._apply(job, name, wanted, found)
            finally:
                guard.close(found, is_orderly=False)
        return Outcome("Applied.", {"word": Value(job.config["word"].value, False)}, {})

    def _proposal(self, job, name, wanted, found):
        if job.spec.type == "destroy":
            steps = [Step(_THING.address, "delete", "")] if found.resources else []
        else:
            change = Difference(("holds",), None, wanted)
            step = Step(_THING.address, "replace" if found.resources else "create", wanted, [change])
            steps = [] if found.resources and self.cloud.get(name) == wanted else [step]
        return Proposal(steps, str(found.identity), "")

    def _apply(self, job, name, wanted, found):
        ids, is_up = [each.id for each in found.resources], job.spec.type == "up"
        job.guard.check(Changes(0, 1, [_THING]) if is_up and not ids else Changes())
        self._run.rules.check_approved(name, self._proposal(job, name, wanted, found).steps)
        self.applied[name] += 1
        if is_up and not ids:
            ids = [self._create(job, name)]
        if is_up:
            self.cloud[name] = wanted
        else:
            self.cloud.pop(name, None)
            self.things[name] -= set(ids)
            if self.things[name]:
                self._run.fail("a destroy leaves nothing", name)
        self._tasks.sleep(_STEP_SECONDS)
        job.guard.checkpoint()
        instances = [{"attributes": {"id": id_}} for id_ in ids if is_up]
        resources = [{"mode": "managed", "type": "thing", "name": "one", "instances": instances}]
        serial = found.identity.serial + 1
        job.cluster_state.write(
            state := json.dumps({"lineage": name, "serial": serial, "resources": resources}).encode()
        )
        self._stored[name] = serial if is_up else 0
        return snapshot.read(state)

    def _create(self, job, name):
        def report(type_, **more):
            hook = {"resource": {"addr": _THING.address}, "action": "create"} | more
            line = json.dumps({"type": type_, "hook": hook, "@message": type_, "@timestamp": "2000-01-01T00:00:00Z"})
            with job.guard.events().open("a") as file:
                print(line, file=file)
            events.Events(job.guard.journal).read(line.encode())

        self._tasks.die_if_dead()
        report("apply_start")
        if self.things[name]:
            self._run.fail("nothing is made twice", name)
        self.things[name].add(id_ := next(self._ids))
        report("apply_complete", id_value=id_)
        return id_

    def tidy_up(self):
        """Does what a stalled or held Stack asks of a person. False if none asks."""
        for stack in map(StackView, self._run.mirror.all(STACK)):
            if (held := stack.held_plan) and self._review(held.update):
                return True
            if (stalled := stack.condition("Stalled")) and (annotations := self._answer(stack, stalled)):
                self._run.patch(STACK, stack.name, metadata={"annotations": annotations})
                return True
        return False

    def _review(self, name):
        """Approves a plan unless it has the word `bad`."""
        found = self._run.mirror.get(STACK_PLAN, name)
        if not found or PlanView(found).has_decision:
            return False
        changes = [(each.action, *(one.after for one in each.attributes)) for each in PlanView(found).document.changes]
        if approves := "bad" not in str(changes):
            self._run.rules.approved.update(changes)
        self._run.patch(STACK_PLAN, name, spec={"decision": "Approve" if approves else "Reject", "by": self._user})
        return True

    @cached_property
    def _user(self):
        return self._run.site.admin.create(SELF_REVIEW, SELF_REVIEW.new({}))["status"]["userInfo"]["username"]

    def _answer(self, stack, stalled):
        last = stack.last_update
        if stalled.reason == runs.RESOURCES_UNTRACKED and not stack.is_finding_accepted:
            if _THING.address in stalled.message:
                self.things[stack.name].clear()
                self.cloud.pop(stack.name, None)
            return {names.ACCEPT: stack.finding.id}
        has_given_up = stalled.reason in (runs.ABORTED, runs.PLAN_OUTDATED) and last.failures >= MAX_RETRIES
        if has_given_up and stack.reconcile_request != last.name:
            return {names.RECONCILE_REQUEST: last.name}
        return None
