"""The points at which a schedule's faults strike: requests, queue operations and deliveries."""

import json
from collections import Counter

from ebbtide.common.errors import EbbtideError
from tests.faults.mirror import parse_path, version
from tests.support.proxy import Answer

#: How long an invocation stands still between its reads and this point. A freeze outlasts every lease.
_STALLS = {"stall": 3, "overtake": 3, "freeze": 200}
_HANG_UP = 0
_REASONS = {"409": "Conflict", "410": "Expired", "429": "TooManyRequests", "500": "InternalError"}


class Injector:
    def __init__(self, run):
        self._run, self._tasks = run, run.tasks
        self._faults = {(fault.point, fault.time): fault for fault in run.schedule.faults}
        self._reached, self._versions, self._restarts = Counter(), [], False
        #: Those reached, and the faults that struck.
        self.points, self.struck = [], []
        self.armed = True

    def at(self, point):
        """The action that is due here, if any."""
        if not self.armed:
            return None
        self._reached[point] += 1
        self.points.append(point)
        if fault := self._faults.pop((point, self._reached[point]), None):
            # A write that never left keeps its number, so that later ones keep theirs.
            self._reached[point] -= fault.action == "crash-before"
            self.struck.append(fault)
            self._run.say(f"!! {fault.action} at {point}")
        return fault and fault.action

    def intercept(self, request):
        task = self._tasks.current
        action = self._reach(_point(request, task))
        if task.dead:
            return Answer(_HANG_UP)
        self._run.say(f"   {request.method} {request.path.rpartition(self._run.namespace + '/')[2]}")
        if action == "crash-after":
            self._tasks.kill(task)
        if action == "stale" and self._versions:
            self._ask_for_the_past(request.query)
        self._restarts = action == "restart"
        if action in ("crash-after", "timeout", "restart"):
            return Answer(_HANG_UP, after=True)
        if action in _REASONS:
            status = {"kind": "Status", "code": int(action), "reason": _REASONS[action], "message": "injected"}
            return Answer(int(action), status, {"Retry-After": "1"} if action == "429" else {})
        return None

    def observe(self, request, status, body):
        if status >= 300 and (status, request.method) != (404, "GET"):
            self._run.say(f"      {status}")
        if request.method != "GET":
            self._run.writes.append(f"{request.method} {request.path}")
            if status < 300:
                self.note(answer := json.loads(body))
                self._run.wrote(request.method, request.path, answer, by_product=True)
        if self._restarts:
            self._restarts = False
            self._run.stop_api_server()

    def note(self, written):
        if written["kind"] != "Status":
            self._versions.append(version(written))

    def around(self, operation, call):
        action = self._reach(f"queue {operation}")
        self._tasks.die_if_dead()
        result = None if action == "500" else call()
        if action == "crash-after":
            self._tasks.kill(self._tasks.current)
            self._tasks.die_if_dead()
        if action in ("500", "timeout"):
            raise EbbtideError("the queue failed: injected")
        return result

    def _reach(self, point):
        """Lets others have a turn, then does what is the same at any point."""
        if self._run.schedule.shuffle:
            self._tasks.pause()
        action = None if self._tasks.current.dead else self.at(point)
        if action == "crash-before":
            self._tasks.kill(self._tasks.current)
        elif action == "lose-queue":
            self._run.functions.lose_everything()
        elif action == "lag":
            self._run.hold_controllers()
        elif action in _STALLS:
            self._run.is_user_hasty |= action == "overtake"
            self._tasks.pause(_STALLS[action])
        return action

    def _ask_for_the_past(self, query):
        """The API server then answers as a cache would that lags by some writes."""
        past = self._versions[self._run.chance.randrange(len(self._versions))]
        query |= {"resourceVersion": str(past), "resourceVersionMatch": "Exact"}


def _point(request, task):
    _, plural, name, part = parse_path(request.path)
    what = "/".join(filter(None, (plural, part))) + (" by agent" if task.name.startswith("agent") else "")
    if request.method != "GET":
        return f"write {what} {request.method}"
    if name or plural == "discovery":
        return f"get {what}"
    return f"list-cached {what}" if "resourceVersion" in request.query else f"list {what}"
