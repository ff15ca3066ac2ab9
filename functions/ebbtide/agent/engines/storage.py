"""A run's use of the state in the cluster. For a backend on the pod's disk, that is the copy a new pod starts from."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ebbtide.agent.engines.engine import Job
from ebbtide.agent.run.failure import RunFailed
from ebbtide.agent.state import snapshot
from ebbtide.common.errors import EbbtideError
from ebbtide.resources.update import runs


@contextmanager
def cluster_state_taken(job: Job) -> Iterator[None]:
    """For a run whose state, or the copy of it, is in the cluster."""
    state, guard = job.cluster_state, job.guard
    state.take()
    try:
        if not job.spec.only_plans:
            state.prepare_to_write()
        yield
    finally:
        if guard.is_emptied and job.spec.destroys:
            with suppress(EbbtideError):  # An empty state that stays harms nothing.
                state.discard()
        else:
            state.release(is_needed=not guard.is_emptied)


@contextmanager
def own_backend(job: Job) -> Iterator[None]:
    """For a run whose state is elsewhere. What the cluster kept from before a move goes with the destroy."""
    yield
    if job.guard.is_emptied and job.spec.destroys:
        with suppress(EbbtideError):
            if job.cluster_state.has_moved():
                job.cluster_state.discard()


def to_restore(job: Job, on_disk: bytes) -> bytes:
    """The cluster's copy, unless the disk has the same state, or has gone its own way since the two were alike."""
    copy = job.cluster_state.read()
    disk, stored = snapshot.read(on_disk).identity, snapshot.read(copy).identity
    is_untouched = (last := _last_copied(job)).exists() and last.read_text() == repr(disk)
    return copy if copy and stored != disk and (is_untouched or not disk.serial or stored.is_later_than(disk)) else b""


def copy_to_cluster(job: Job, on_disk: bytes) -> None:
    disk = snapshot.read(on_disk).identity
    try:
        if disk.serial and disk != snapshot.read(job.cluster_state.read()).identity:
            job.cluster_state.write(on_disk)
    except EbbtideError as error:
        message = f"The newest state is only on the pod's disk; do not delete the pod. {str(error)[:1000]}"
        raise RunFailed(runs.STATE_NOT_SAVED, message) from None
    _last_copied(job).write_text(repr(disk))
    job.pod_state.forget(job.cluster_state.ref.name)


def _last_copied(job: Job) -> Path:
    """Has the identity that the disk and the cluster last had in common."""
    return job.cache / f"{job.cluster_state.ref.name}.copied"
