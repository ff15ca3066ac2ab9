"""Where markers wait."""

from pathlib import Path

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.common.folders import state_folder
from ebbtide.common.spelling import suggestion
from ebbtide.runtime.queues.base import Entry, Queue
from ebbtide.runtime.queues.sql import SqlQueue
from ebbtide.runtime.queues.sqs import SqsQueue

__all__ = ["Entry", "Queue", "existing_queue", "open_queue"]


def existing_queue(url: str | None) -> Queue:
    """For a look at a queue, which must not make a new one from a mistyped path."""
    file = Path(url.removeprefix("sqlite:///")) if url and url.startswith("sqlite:///") else None
    if file and not file.exists():
        beside = [each.name for each in file.parent.glob("*") if not each.name.endswith(("-wal", "-shm"))]
        meant = suggestion(file.name, beside)
        if not meant and not file.is_absolute() and ("/" / file).exists():
            meant = "; an absolute path follows four slashes"
        raise EbbtideError(f"there is no queue at {file.absolute()}{meant}")
    return open_queue(url)


def open_queue(url: str | None, shard: str | None = None) -> Queue:
    """Checks the URL, and connects to nothing. A database's driver is imported only for its own URLs."""
    if url is None:
        url = f"sqlite:///{state_folder() / 'queue.db'}"
    if url.startswith("sqlite:///") and (file := url.removeprefix("sqlite:///")):
        from ebbtide.runtime.queues.sqlite import Sqlite

        return SqlQueue(Sqlite(Path(file).absolute()), shard)
    if url.startswith(("postgresql://", "postgres://")):
        from ebbtide.runtime.queues.postgres import Postgres

        return SqlQueue(Postgres(url), shard)
    if url.startswith(("sqs://", "https://", "http://")):
        return SqsQueue(url)
    raise BadInput("--queue: give sqlite:///FILE, postgresql://HOST/DATABASE, sqs://NAME or the URL of an SQS queue")
