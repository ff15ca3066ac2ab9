"""A run's use of the state in the cluster. For a backend on the pod's disk, that is the copy a new pod starts from."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ebbtide.agent.failure import RunFailed
from ebbtide.agent.job import Job
from ebbtide.agent.state import snapshot
from ebbtide.api import runs
from ebbtide.api.errors import EbbtideError


@contextmanager
def cluster_state_taken(job: Job) -> Iterator[None]:
    """For a run whose state, or the copy of it, is in the cluster."""
    state, guard = job.cluster_state, job.guard
    state.take()
    try:
        if job.spec["type"] != "preview":
            state.prepare_to_write()
        yield
    finally:
        if guard.is_emptied and job.spec["type"] == "destroy":
            with suppress(EbbtideError):  # An empty state that stays harms nothing.
                state.discard()
        else:
            state.settle(is_needed=not guard.is_emptied)


def to_restore(job: Job, on_disk: bytes) -> bytes:
    """The cluster's copy, unless the disk has the same, a later or an unrelated state."""
    copy = job.cluster_state.read()
    if not copy or copy == on_disk:
        return b""
    disk, last = snapshot.read(on_disk).identity, job.guard.known.state if job.guard.known else None
    is_untouched = last is not None and (disk.lineage, disk.serial) == (last.lineage, last.serial)
    return copy if is_untouched or not disk.serial or snapshot.read(copy).identity.is_later_than(disk) else b""


def copy_to_cluster(job: Job, on_disk: bytes) -> None:
    try:
        if on_disk and on_disk != job.cluster_state.read():
            job.cluster_state.write(on_disk)
    except EbbtideError as error:
        message = f"The newest state is only on the pod's disk; do not delete the pod. {str(error)[:1000]}"
        raise RunFailed(runs.STATE_NOT_SAVED, message) from None
    job.pod_state.forget(job.cluster_state.ref.name)
