"""Waits for an assignment, claims the Update, runs it and records the result."""

import queue
import secrets
import threading
import time

from ebbtide.agent.patience import patiently
from ebbtide.agent.result import Result
from ebbtide.agent.supervisor import Supervisor
from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Ref
from ebbtide.kube.objects import Obj, is_deleting
from ebbtide.kube.watcher import Watcher
from ebbtide.resources import names
from ebbtide.resources.kinds import UPDATE, WORKSPACE
from ebbtide.resources.update import runs

_RETRY_SECONDS = 0.5
# The workspace function can read why a container died, so it gets the first word.
_INQUEST_SECONDS = 15


class Agent:
    def __init__(self, kube: Kube, workspace: Ref, pod_uid: str, supervisor: Supervisor) -> None:
        self._kube, self._workspace, self._pod_uid, self._supervisor = kube, workspace, pod_uid, supervisor
        #: Tells this process's claim from that of one which died in the same pod.
        self._id = secrets.token_hex(8)
        self._executed, self._inquest_ends = "", time.monotonic() + _INQUEST_SECONDS
        self._nudges: queue.SimpleQueue[None] = queue.SimpleQueue()  # Safe to use in a signal handler.
        self._stopping, self._interrupt = threading.Event(), threading.Event()

    def stop(self, *, interrupt: bool) -> None:
        """Takes no more runs. The one in progress is interrupted, or else left to finish."""
        self._stopping.set()
        if interrupt:
            self._interrupt.set()
        self._nudges.put(None)

    def serve(self) -> None:
        follower = Watcher(
            self._kube,
            WORKSPACE,
            lambda key, workspace: self._nudges.put(None) if runs.Assignment.of(workspace) else None,
            self._workspace.namespace,
            fields=f"metadata.name={self._workspace.name}",
        )
        threading.Thread(target=follower.run, args=(self._stopping,), daemon=True).start()
        while True:
            self._nudges.get()
            if self._stopping.is_set():
                return
            try:
                self._take_turn()
            except BadInput as error:
                logs.failure("the assignment is not valid", error)
            except ApiError as error:  # Often a new Role that has yet to take effect.
                logs.failure("could not take the assigned Update", error)
                time.sleep(_RETRY_SECONDS)
                self._nudges.put(None)

    def _take_turn(self) -> None:
        workspace = self._kube.get(self._workspace)
        assignment = runs.Assignment.of(workspace)
        if workspace is None or assignment is None or assignment.pod_uid != self._pod_uid:
            return
        ref = UPDATE.ref(self._workspace.namespace, assignment.update)
        if (update := self._kube.get(ref)) is None:
            self._let_go(ref)
        if update is None or runs.is_complete(update):
            return
        if runs.is_waiting(update):
            if is_deleting(update) or is_deleting(workspace) or not runs.fits(update, workspace):
                return
            update = self._kube.set_status(ref, update, runs.claimed(update, self._pod_uid, self._id, time.time()))
        # The claim may also stem from an earlier turn, whose write took effect although its answer got lost.
        if runs.claimed_by(update, self._id) and update["metadata"]["uid"] != self._executed:
            with logs.scope(object=ref):
                self._record(ref, update, self._supervisor.run(workspace, update, self._interrupt))
        elif runs.claimed_by(update, self._pod_uid) and time.monotonic() < self._inquest_ends:
            time.sleep(_RETRY_SECONDS)
            self._nudges.put(None)
        elif runs.claimed_by(update, self._pod_uid):
            self._record(ref, update, Result(runs.ABORTED, "The workspace's container died during the run."))

    def _let_go(self, deleted: Ref) -> None:
        """The workspace function keeps a deleted Update's rights until it is told that the run is over."""
        record = SECRET.ref(deleted.namespace, names.state_record(self._workspace.name))
        if (found := self._kube.get(record)) and runs.is_under_way(found, deleted.name):
            self._kube.patch(record, {"metadata": {"annotations": {names.ENDED: deleted.name}}})

    def _record(self, ref: Ref, claimed: Obj, result: Result) -> None:
        """Outlasts an API server that is down, as the result exists nowhere else."""

        def write() -> None:
            update = self._kube.get(ref)
            if update and update["metadata"]["uid"] == claimed["metadata"]["uid"] and not runs.is_complete(update):
                status = runs.finished(
                    update, result.reason, result.message, time.time(), result.facts, **result.fields
                )
                self._kube.set_status(ref, update, status)

        def attempt() -> None:
            try:
                write()
            except ApiError:
                # Once the run is declared over, our right to the Update goes too.
                workspace = self._kube.get(self._workspace)
                if workspace is None or runs.Assignment.of(workspace) == (ref.name, self._pod_uid):
                    raise

        self._executed = claimed["metadata"]["uid"]
        patiently(attempt, seconds=float("inf"))
        logs.info("run ended", reason=result.reason)
