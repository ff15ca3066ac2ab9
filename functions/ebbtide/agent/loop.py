"""Waits for an assignment, claims the Update, runs it and records the result."""

import queue
import secrets
import threading
import time

from ebbtide.agent.process.supervisor import Supervisor
from ebbtide.agent.retry import retry
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.agent.run.result import Result
from ebbtide.common import logs
from ebbtide.common.errors import BadInput
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import Ref
from ebbtide.kube.watcher import Watcher
from ebbtide.resources import names
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Claim
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.state_record import StateRecordView
from ebbtide.resources.workspace.view import Assignment, WorkspaceView

_RETRY_SECONDS = 0.5
# The workspace function can read why a container died, so it gets this long to end the run first.
_GRACE_SECONDS = 15


class Agent:
    def __init__(self, kube: Kube, workspace: Ref, pod_uid: str, supervisor: Supervisor) -> None:
        self._kube, self._workspace, self._supervisor = kube, workspace, supervisor
        #: The random id tells this process's claim from that of one which died in the same pod.
        self._claim = Claim(secrets.token_hex(8), pod_uid)
        self._executed, self._grace_ends = "", time.monotonic() + _GRACE_SECONDS
        self._wakeups: queue.SimpleQueue[None] = queue.SimpleQueue()  # Safe to use in a signal handler.
        self._stopping, self._is_pod_stopping = threading.Event(), False
        #: The Update that was last begun, and how to stop it.
        self._running = "", Interrupt()
        self._cancelled: str | None = None

    def stop(self, *, interrupt: bool) -> None:
        """Takes no more runs. The one in progress is interrupted, or else left to finish."""
        self._stopping.set()
        if interrupt:
            self._is_pod_stopping = True
            self._running[1].set()
        self._wakeups.put(None)

    def serve(self) -> None:
        watcher = Watcher(
            self._kube,
            WORKSPACE,
            lambda key, found: self._notice(WorkspaceView(found)) if found else None,
            self._workspace.namespace,
            fields=f"metadata.name={self._workspace.name}",
        )
        threading.Thread(target=watcher.run, args=(self._stopping,), daemon=True).start()
        while True:
            self._wakeups.get()
            if self._stopping.is_set():
                return
            try:
                self._take_assignment()
            except BadInput as error:
                logs.failure("the assignment is not valid", error)
            except ApiError as error:  # Often a new Role that has yet to take effect.
                logs.failure("could not take the assigned Update", error)
                time.sleep(_RETRY_SECONDS)
                self._wakeups.put(None)

    def _notice(self, workspace: WorkspaceView) -> None:
        self._cancelled = workspace.annotations.get(names.CANCEL)
        running, interrupt = self._running
        if self._cancelled == running:
            interrupt.cancel()
        if workspace.assignment:
            self._wakeups.put(None)

    def _run(self, workspace: WorkspaceView, update: UpdateView) -> Result:
        """A request to stop may have come before the run could be told."""
        self._running = update.name, (interrupt := Interrupt())
        if self._cancelled == update.name:
            interrupt.cancel()
        if self._is_pod_stopping:
            interrupt.set()
        return self._supervisor.run(workspace, update, interrupt)

    def _take_assignment(self) -> None:
        workspace = self._read_workspace()
        assignment = workspace.assignment if workspace else None
        if workspace is None or assignment is None or assignment.pod_uid != self._claim.pod_uid:
            return
        if (update := self._kube.read(UpdateView, workspace.namespace, assignment.update)) is None:
            self._record_end_of_deleted(assignment.update)
        if update is None or update.is_complete:
            return
        if update.is_pending:
            if update.is_deleting or workspace.is_deleting or not update.fits(workspace):
                return
            status = update.status_claimed(self._claim, time.time())
            update = UpdateView(self._kube.set_status(update.ref, update.raw, status))
        if update.claim is None or update.claim.pod_uid != self._claim.pod_uid:
            return
        # The claim may also stem from an earlier attempt, whose write took effect although its answer got lost.
        if update.claim == self._claim and update.uid != self._executed:
            with logs.scope(object=update.ref):
                self._record(update, self._run(workspace, update))
        elif time.monotonic() < self._grace_ends:
            time.sleep(_RETRY_SECONDS)
            self._wakeups.put(None)
        else:
            self._record(update, Result(runs.ABORTED, "The workspace's container died during the run."))

    def _record_end_of_deleted(self, update: str) -> None:
        """The workspace function keeps a deleted Update's rights until it is told that the run is over."""
        record = self._kube.read(StateRecordView, self._workspace.namespace, names.state_record(self._workspace.name))
        if record and record.is_under_way(update):
            self._kube.patch(record.ref, {"metadata": {"annotations": {names.ENDED: update}}})

    def _record(self, claimed: UpdateView, result: Result) -> None:
        """Outlasts an API server that is down, as the result exists nowhere else."""

        def write() -> None:
            update = self._kube.read(UpdateView, claimed.namespace, claimed.name)
            if update and update.uid == claimed.uid and not update.is_complete:
                status = update.status_complete(
                    result.reason, result.message, time.time(), result.conditions, **result.fields
                )
                self._kube.set_status(update.ref, update.raw, status)

        def attempt() -> None:
            try:
                write()
            except ApiError:
                # Once the run is declared over, our right to the Update goes too.
                workspace = self._read_workspace()
                if workspace is None or workspace.assignment == Assignment(claimed.name, self._claim.pod_uid):
                    raise

        self._executed = claimed.uid
        retry(attempt, seconds=float("inf"))
        logs.info("run ended", reason=result.reason)

    def _read_workspace(self) -> WorkspaceView | None:
        return self._kube.read(WorkspaceView, self._workspace.namespace, self._workspace.name)
