"""Plays one schedule. Only one party acts at a time, so the schedule alone decides their order."""

import random
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.client import MERGE_PATCH
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import NAMESPACE, NODE, POD, STATEFUL_SET
from ebbtide.kube.objects import finalizers
from ebbtide.resources import names
from ebbtide.resources.kinds import (
    CHECKPOINT,
    CLEANUP_POLICY,
    DELETION,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    STACK,
    STACK_PLAN,
    UPDATE,
    VPA,
    WORKSPACE,
)
from tests.faults.cycles import CYCLES
from tests.faults.end_state import end_state
from tests.faults.functions import Functions
from tests.faults.injector import Injector
from tests.faults.mirror import Change
from tests.faults.node import Node
from tests.faults.rules import Rules, Violation, require
from tests.faults.schedules import Schedule
from tests.faults.tasks import NEVER, Tasks

#: These are seconds on the harness's clock.
_TIMEOUT, _REST, _OUTAGE, _LAG = 1500, 61, 30, 20
_MOST_TURNS = 20_000
_SWEPT = (
    STACK,
    STACK_PLAN,
    WORKSPACE,
    UPDATE,
    NODE,
    STATEFUL_SET,
    POD,
    CLEANUP_POLICY,
    SCRATCH_POLICY,
    SCRATCH_PRESSURE,
    VPA,
    CHECKPOINT,
)


class Result(NamedTuple):
    schedule: Schedule
    points: list
    struck: list
    state: set
    applied: dict
    violation: Violation | None
    trace: list


class Player:
    def __init__(self, lab):
        self._lab, self._references = lab, {}

    def reference(self, cycle):
        """The run without a fault."""
        if cycle not in self._references:
            self._references[cycle] = Run(self._lab, Schedule(cycle), None).play()
        if (result := self._references[cycle]).violation:
            raise AssertionError(
                "\n".join([f"{cycle} fails without a fault", *result.trace[-80:]])
            ) from result.violation
        return result

    def points_of(self, cycle):
        return self.reference(cycle).points

    def play(self, schedule):
        return Run(self._lab, schedule, self.reference(schedule.cycle)).play()


class Run:
    #: For requests, in real seconds, which go by while a task waits for its turn.
    TIMEOUT = 900

    def __init__(self, lab, schedule, reference):
        self.lab, self.site, self.mirror = lab, lab.site, lab.mirror
        self.schedule, self.cycle, self._reference = schedule, CYCLES[schedule.cycle], reference
        self.namespace, self.chance, self.tasks = next(lab.namespaces), random.Random(schedule.shuffle), Tasks()
        self.began, self.parts = self.tasks.now, ExitStack()
        self.trace, self.writes, self.failures = [], [], []
        self.is_user_hasty, self._turns = False, 0
        self._api_back_at = self._controllers_back_at = NEVER
        self.injector, self.node, self.rules = Injector(self), Node(self), Rules(self)
        usual = {"home_namespace": self.namespace, "kubelet_ca": str(lab.site.cluster.ca_file), "kube_api_qps": 0}
        timeouts = dict.fromkeys(("kube_api_timeout", "kubelet_timeout", "git_timeout"), self.TIMEOUT)
        self.functions = Functions(self, AllSettings(**usual, **timeouts, **self.cycle.settings))

    def play(self):
        violation, proxy = None, self.lab.proxy
        random.seed(self.schedule.shuffle)  # For the jitter of backoffs.
        self.mirror.turn_to(self.namespace)
        labels = {names.DEFAULTS_OPT_IN: "enabled"} if self.cycle.is_admitted else {}
        made = self.site.admin.create(NAMESPACE, NAMESPACE.new({"name": self.namespace, "labels": labels}))
        self.functions.notice(Change(NAMESPACE, self.namespace, None, made))
        proxy.intercept, proxy.observe = self.injector.intercept, self.injector.observe
        self.parts.callback(self._clear)
        with self.parts, self.node.in_charge(), self.tasks.in_charge():
            try:
                self._live()
            except Violation as error:
                violation = error
                self.say(f"VIOLATION {error}")
            struck, state = self.injector.struck, end_state(self)
        return Result(self.schedule, self.injector.points, struck, state, self.node.applied, violation, self.trace)

    def _live(self):
        steps = self.cycle.steps(self)
        goal = next(steps)
        while True:
            self._until(goal, "the life cycle goes on", may_hurry=goal.may_hurry)
            if (following := next(steps, None)) is None:
                break
            goal, self.is_user_hasty = following, False
        self._until(lambda: goal() and self._is_settled(), "the fault-free end state is reached")
        self._rest()

    def _rest(self):
        """A resync, every timer that is due, and a new forwarder's event for every object."""
        self.injector.armed, self.writes, state = False, [], end_state(self)
        self.say("at rest")
        self.functions.start_forwarder()
        for kind, obj in self.mirror.everything():
            self.functions.notice(Change(kind, obj["metadata"]["name"], None, obj))
        ends_at = self.tasks.now + _REST
        self._until(lambda: self.tasks.now >= ends_at, "nothing is written at rest", stop_at=ends_at)
        require(not self.writes, "nothing is written at rest", self.writes[:3])
        require(end_state(self) == state, "the end state stays", end_state(self) ^ state)
        self.rules.check_copies()
        dead = [entry.error for entry in self.functions.queue.entries(dead=True)]
        require(self.injector.struck or not dead, "no marker dies without a fault", dead)
        if self._reference:
            extra = (self.node.applied - self._reference.applied).total()
            require(extra <= self.node.crashes, "only a crashed run is repeated", dict(self.node.applied))

    def _is_settled(self):
        times = (self._controllers_back_at, *(task.ready_at for task in self.tasks.alive))
        busy = self.functions.has_unsent() or min(times) < NEVER
        return not busy and (self._reference is None or end_state(self) == self._reference.state)

    def _until(self, goal, rule, *, may_hurry=False, stop_at=NEVER):
        struck = give_up_at = None
        while not (may_hurry and self.is_user_hasty):
            if struck != len(self.injector.struck):  # A crash may leave the rest of a pass to the next.
                struck, give_up_at = len(self.injector.struck), self.tasks.now + _TIMEOUT
            if self._take_turn():
                continue
            if self._api_back_at == NEVER and goal():
                return
            if self.tasks.now >= give_up_at:
                state, wanted = end_state(self), self._reference.state if self._reference else set()
                raise Violation(rule, f"lacks {sorted(wanted - state)[:6]}; has {sorted(state - wanted)[:6]}")
            times = (
                self.functions.next_time(),
                self._node_time(),
                self._api_back_at,
                self._controllers_back_at,
                stop_at,
            )
            self.tasks.now = min(*times, *(task.ready_at for task in self.tasks.alive))

    def _node_time(self):
        return self.node.next_time() if self._api_back_at == NEVER else NEVER

    def _take_turn(self):
        """False once nothing can happen until time has passed."""
        if self.failures:
            raise self.failures[0]
        self._turns += 1
        require(self._turns < _MOST_TURNS, "the functions come to rest")
        if self._api_back_at <= self.tasks.now:
            self._start_api_server()
        if self._controllers_back_at <= self.tasks.now:
            self._release_controllers()
            self._take_in(self.mirror.settle, by_product=True)
        if self._node_time() <= self.tasks.now:
            return self.node.tend()
        if self._api_back_at == NEVER and self.node.engine.tidy_up():
            return True
        choices = self.tasks.ready()
        if sum(not task.name.startswith("agent") for task in choices) < self.schedule.replicas:
            self.rules.check_queue(self.functions.queue)
            choices += self.functions.offers()
        if not choices:
            return False
        choice = self.chance.choice(choices) if self.schedule.shuffle else choices[0]
        self.tasks.resume(choice() if callable(choice) else choice)
        return True

    def start_clock(self, at):
        self.tasks.now = self.began = at

    def say(self, line):
        who = self.tasks.current
        self.trace.append(
            f"{self.tasks.now - self.began:7.1f} {f'{who.name} {who.number}' if who else 'world':16} {line}"
        )

    def fail(self, rule, detail):
        """For a place where the product would catch an exception."""
        self.failures.append(Violation(rule, detail))

    def wrote(self, method, path, answer, *, by_product):
        self._take_in(lambda: self.mirror.catch_up(method, path, answer), by_product=by_product)

    def _take_in(self, changes, *, by_product):
        try:
            for change in changes():
                if by_product:
                    self.rules.check_change(change)
                self.node.notice(change)
                self.functions.notice(change)
        except Exception as error:  # The proxy's thread has nobody to raise it to.
            self.failures.append(error)

    def hold_controllers(self):
        self.lab.hold_controllers(True)
        self._controllers_back_at = self.tasks.now + _LAG

    def _release_controllers(self):
        self.say("Kubernetes' controllers go on")
        self.lab.hold_controllers(False)
        self._controllers_back_at = NEVER

    def stop_api_server(self):
        self.lab.stop_api_server()
        self._api_back_at = self.tasks.now + _OUTAGE

    def _start_api_server(self):
        self.say("the API server is back")
        self.lab.start_api_server()
        self._api_back_at = NEVER

    # What users and nodes do. It passes no proxy.

    @property
    def has_node(self):
        return bool(self.mirror.all(NODE))

    def request(self, method, path, body=None, **options):
        self.say(f"{method} {path.rpartition(self.namespace + '/')[2]}")
        self.injector.note(answer := self.site.admin.request(method, path, body, **options))
        self.wrote(method, path, answer, by_product=False)
        return answer

    def create(self, kind, name, metadata=None, **fields):
        path = kind.path(self.namespace if kind.namespaced else "")
        return self.request("POST", path, kind.new({"name": name} | (metadata or {}), **fields))

    def patch(self, kind, name, part="", **patch):
        return self.request("PATCH", kind.ref(self.namespace, name).path + part, patch, content_type=MERGE_PATCH)

    def remove(self, kind, name):
        self.request("DELETE", kind.ref(self.namespace, name).path, {"gracePeriodSeconds": 0})

    def set_running(self, pod, **more):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        self.patch(POD, pod, "/status", status=status | more)

    def _clear(self):
        """The resyncs of later runs must find nothing. What they never read may stay."""
        if self._api_back_at < NEVER:
            self._start_api_server()
        self.lab.hold_controllers(False)
        self.lab.proxy.requests.clear()
        left, admin = self.mirror.everything(), self.site.admin
        self.mirror.turn_to("")
        admin._paused_until.clear()  # One that the API server asked for as it restarted is by the simulated clock.
        if any(kind == CLEANUP_POLICY for kind, _ in left):
            admin.request("DELETE", DELETION.path())
        for kind, obj in left:
            with suppress(ApiError):
                if finalizers(obj):
                    admin.patch(kind.ref_to(obj), {"metadata": {"finalizers": None}})
                if kind in _SWEPT:
                    admin.request("DELETE", kind.ref_to(obj).path, {"gracePeriodSeconds": 0})
