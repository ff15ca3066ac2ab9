"""Takes a run through the checks on its state, and keeps the record that the next run is checked against.

An engine calls `recover`, then `admit` with the state that it found, `check` with its plan, and `close` at the end.
"""

import socket
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

from ebbtide.agent.run.failure import NeedsAcceptance, RunFailed
from ebbtide.agent.run.log import RunLog
from ebbtide.agent.state import journal, rules
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.record import Entry, Record
from ebbtide.agent.state.rules import Changes, Objection
from ebbtide.agent.state.snapshot import Identity, Snapshot
from ebbtide.agent.state.store import ClusterState
from ebbtide.common import logs
from ebbtide.kube.conditions import Condition
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import digest
from ebbtide.resources import names
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Finding, StateClaim
from ebbtide.resources.update.view import UpdateView

_SAVE_EVERY = 1


@dataclass
class Guard:
    update: UpdateView
    record: Record
    cluster_state: ClusterState
    cache: Path
    log: RunLog
    #: Claims the state with this key for the Update's Stack. It returns the Stack that has it already, if any.
    claim: Callable[[str], str | None]
    #: The state as it was last read, once it has been admitted.
    found: Snapshot | None = None
    _key: str = ""
    _saved_at: float = 0
    journal: Journal = field(init=False)

    def __post_init__(self) -> None:
        self._stack, self._type = self.update.stack_name, self.update.operation
        self._is_stacks = self.update.belongs_to_stack
        self._last_name = self.record.own if self._is_stacks and self.record.own else self._stack
        self.journal = Journal(self.update.name, self.update.type, socket.gethostname(), time.time())

    @property
    def known(self) -> Entry | None:
        return self.record.entries.get(self._last_name)

    def events(self, run: str = "") -> Path:
        """Where an engine writes down each step before it takes it. That is whole unless the node has gone down."""
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return self.cache / f"{digest(run or self.journal.run, boot)}.events"

    def recover(self, replay: Callable[[Path, Journal], None] = lambda events, journal: None) -> None:
        """Works out what a run that was killed may have left."""
        if self._is_stacks and self.known and self.known.run == self.journal.run:
            raise RunFailed(runs.DELETED, "An Update of this name has run already, and was deleted.")
        if (known := self.known) and (dead := known.journal):
            if is_whole := (events := self.events(dead.run)).exists():
                replay(events, dead)
            _retire(known, dead, dead.suspects(is_whole=is_whole))

    def admit(self, found: Snapshot, place: str, key: str, *, in_cluster: bool) -> None:
        """`key` is the same for all who use this state, and empty if nobody else can."""
        known = self.expected(in_cluster=in_cluster)
        if objection := rules.compare(known, found.identity, place):
            self.stop_unless_accepted(objection, known.run, astuple(found.identity))
        self._check_owner(found.identity, place, key)
        if not in_cluster and not objection and known.place != place and known.state.resources:
            self.cluster_state.set_moved()
        pending = [replace(each, stage="started", run=known.run) for each in journal.creates_of(found.pending, found)]
        known.untracked = journal.untracked(_distinct(known.untracked + pending), found.resources)
        known.state, known.place, known.run, known.journal = found.identity, place, self.journal.run, self.journal
        self.record.entries.pop(self._last_name, None)
        self.record.entries[self._stack], self._last_name = known, self._stack
        self.record.own = self._stack if self._is_stacks else self.record.own
        self.record.save()
        self.found, self._saved_at = found, time.monotonic()
        for stale in set(self.cache.glob("*.events")) - {self.events(run) for run in self._open_runs()}:
            stale.unlink()

    def replaced(self) -> list[str]:
        """The addresses of untracked resources at which the state still has what they were to replace."""
        tracked = {each.address for each in self.found.resources} if self.found else set()
        return [each.address for each in self.record.entries[self._stack].untracked if each.address in tracked]

    def check(self, changes: Changes) -> None:
        """The last step before anything is changed. It stores the planned creates, which outlast a lost node."""
        known, found = self.record.entries[self._stack], self.found
        assert found
        if left := journal.untracked(known.untracked, changes.imports):
            listed = rules.untracked(left, self.replaced(), can_import=self._type == "up")
            self.stop_unless_accepted(listed, sorted((each.run, each.address, each.id) for each in left))
            known.untracked = [each for each in known.untracked if each not in left]
        if self._type == "up" and (objection := rules.deletes_everything(changes)):
            self.stop_unless_accepted(objection, astuple(found.identity))
        creates = () if self.update.is_plan else changes.creates
        self.journal.creates = {each.address: each for each in journal.creates_of(creates, found)}
        self.record.save()

    def check_unlock(self, lock: object, is_held_by: Callable[[Journal], bool], objection: Objection) -> None:
        """A lock in the project's backend may be released only if a dead run of ours holds it, or a person says so."""
        if self.known and (dead := self.known.locker) and is_held_by(dead):
            self.log.say(f"Releasing the lock that {dead.run} left.")
        else:
            self.stop_unless_accepted(objection, lock)

    def checkpoint(self, *, now: bool = False) -> None:
        """Stores the journal from time to time. The engine must not wait for that, and the next write makes up."""
        if self.found and (now or time.monotonic() - self._saved_at > _SAVE_EVERY):
            try:
                self.record.save(seconds=10 if now else 0)
            except ApiError as error:
                logs.failure("could not save the state's record", error)
            self._saved_at = time.monotonic()

    def close(self, found: Snapshot | None, *, is_orderly: bool) -> None:
        """`found` is the state as it is stored now. After an orderly end, it has all that the engine made."""
        known = self.record.entries[self._stack]
        if found and not rules.compare(known, found.identity, known.place):
            _retire(known, self.journal, [] if is_orderly else self.journal.suspects(is_whole=True))
            known.state, known.journal, self.found = found.identity, None, found
            known.untracked = journal.untracked(known.untracked, found.resources)
        self.checkpoint(now=True)

    @property
    def is_emptied(self) -> bool:
        """Whether the run is known to have left no resource, tracked or not."""
        known = self.known
        return bool(self.found and known and not (known.journal or known.state.resources or known.untracked))

    def conditions(self) -> list[Condition]:
        if self.found is None:
            return []
        state = self.found.identity
        tracks = Condition(runs.TRACKS_RESOURCES, state.resources > 0, "Known", f"The state has {state}.")
        key = self._key or key_of(state)
        has_claim = bool(key) and self._type != "preview"
        return [tracks] * bool(state.serial) + [StateClaim(key).condition(granted=True)] * has_claim

    def stop_unless_accepted(self, objection: Objection, *found: object) -> None:
        finding = Finding.about(objection.reason, *found)
        if (id_ := finding.id) in self.update.accepted:
            return self.log.say(f"Going on, as {id_} was accepted: {objection.message}")
        name = f"{self.update.namespace}/{self.update.workspace_name}"
        step = f"run `ebbtide accept {name} {id_}`" if self._is_stacks else f"give an Update `{names.ACCEPT}: {id_}`"
        message = f"{objection.message} {objection.otherwise}, {step}."
        if objection.details:
            self.log.say(f"\n{objection.details}\n")
            message += f"\n\n{rules.abridged(objection.details)}"
        raise NeedsAcceptance(finding, message)

    def expected(self, *, in_cluster: bool) -> Entry:
        """With no record, the cluster may still know of a state: one from before a backend, or one that was erased."""
        if self.known:
            return self.known
        state = self.cluster_state.last_identity(with_present=not in_cluster)
        if not state.resources and self.update.annotations.get(names.EXPECTS_STATE):
            state = Identity(resources=1)
        return Entry(state, f"the Secret {self.cluster_state.ref.name}", "")

    def _check_owner(self, state: Identity, place: str, key: str) -> None:
        self._key = key
        if not key or self._type == "preview":
            return
        is_new = not self.known or self.known.state.lineage != state.lineage
        for name, other in self.record.entries.items() if is_new and state.resources else ():
            if name != self._last_name and other.state.lineage == state.lineage:
                self.stop_unless_accepted(rules.shared(place, f"the stack {name}"), key)
        if self._is_stacks and (owner := self.claim(key)):
            self.stop_unless_accepted(rules.shared(place, f"the Stack {owner}"), key)

    def _open_runs(self) -> list[str]:
        return [each.journal.run for each in self.record.entries.values() if each.journal]


def key_of(state: Identity) -> str:
    return digest(state.lineage, length=32) if state.lineage else ""


def _retire(known: Entry, ended: Journal, suspects: list[Create]) -> None:
    known.untracked = _distinct(known.untracked + [replace(each, run=ended.run) for each in suspects])
    ended.creates = {}
    if ended.held_lock_at:
        known.locker = ended


def _distinct(creates: list[Create]) -> list[Create]:
    return list({(each.address, each.id): each for each in reversed(creates)}.values())[::-1]
