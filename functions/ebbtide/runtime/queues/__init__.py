"""Where markers wait."""

from pathlib import Path

from ebbtide.common.errors import BadInput
from ebbtide.common.folders import state_folder
from ebbtide.runtime.queues.base import Entry, Queue
from ebbtide.runtime.queues.sql import SqlQueue
from ebbtide.runtime.queues.sqs import SqsQueue

__all__ = ["Entry", "Queue", "open_queue"]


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
