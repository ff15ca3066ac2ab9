"""A queue in one SQL table. Each operation is atomic, so processes can share it."""

import math
import time
import uuid
from collections.abc import Iterator
from typing import Any, Protocol

from ebbtide.kube.objects import Obj, digest
from ebbtide.runtime import events
from ebbtide.runtime.events import CloudEvent
from ebbtide.runtime.queues.base import Entry, lane_of, one_line

_ENTRY = "body, attempts, visible_at, error"
_HELD = "receipt = :receipt AND receipt != ''"
_ADD_DEAD = "INSERT INTO {table} (event_id, topic, body, attempts, visible_at, error, dead)"
# An object that fails at every resync keeps one dead letter, the newest.
_KEEP_NEWEST = (
    "ON CONFLICT (topic) WHERE dead = 1 DO UPDATE SET event_id = excluded.event_id, body = excluded.body, "
    "attempts = excluded.attempts, visible_at = excluded.visible_at, error = excluded.error"
)
_DUE = "dead = 0 AND visible_at <= :now AND (shard IN ('', :shard) OR :shard = '')"
# The first in the namespace after that which was served last, or else in the first namespace.
_NEXT = [
    f"(SELECT rowid FROM {{table}} WHERE {_DUE} AND background = {lane} AND namespace {turn} "
    "ORDER BY namespace, visible_at LIMIT 1 {row_lock})"
    for lane in (0, 1)
    for turn in (f"> :last{lane}", f"<= :last{lane}")
]


def schema(table: str, *more_columns: str) -> str:
    """The table must have a `rowid`, which only SQLite adds by itself."""
    return f"""
    CREATE TABLE IF NOT EXISTS {table} (
        event_id TEXT NOT NULL,
        topic TEXT NOT NULL,
        body TEXT NOT NULL,
        visible_at DOUBLE PRECISION NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        receipt TEXT NOT NULL DEFAULT '',
        error TEXT NOT NULL DEFAULT '',
        {", ".join(["dead INTEGER NOT NULL DEFAULT 0", *more_columns])}
    );
    CREATE INDEX IF NOT EXISTS {table}_due ON {table} (dead, visible_at);
    CREATE INDEX IF NOT EXISTS {table}_held ON {table} (receipt);
    CREATE UNIQUE INDEX IF NOT EXISTS {table}_one_untaken ON {table} (event_id) WHERE attempts = 0;
    CREATE UNIQUE INDEX IF NOT EXISTS {table}_one_dead ON {table} (topic) WHERE dead = 1;
    """


def lanes(table: str) -> str:
    """Adds what orders the markers. The columns have defaults, so a release that lacks them can share the table."""
    return f"""
    ALTER TABLE {table} ADD COLUMN background INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE {table} ADD COLUMN namespace TEXT NOT NULL DEFAULT '';
    ALTER TABLE {table} ADD COLUMN shard TEXT NOT NULL DEFAULT '';
    CREATE INDEX {table}_turn ON {table} (dead, background, namespace, visible_at);
    """


class Database(Protocol):
    table: str
    #: What keeps two receivers from selecting the same rows.
    row_lock: str

    def run(self, statements: list[str], values: Obj) -> list[Any]:
        """Runs statements with `:name` parameters in one transaction, and returns the rows of the last."""

    def verify(self) -> None:
        """Raises for damage that an open connection would not show."""


class SqlQueue:
    lists_pending = True

    def __init__(self, database: Database, shard: str | None = None) -> None:
        """A `shard` takes its own markers, and those that were stored without one."""
        self._database, self._shard = database, shard or ""
        self._last = {"last0": "", "last1": ""}

    def check(self) -> None:
        self._database.verify()
        self._run("UPDATE {table} SET dead = dead WHERE 1 = 0")

    def put(self, marker: CloudEvent, delay: float = 0) -> None:
        (background, namespace), row = lane_of(marker), _row(marker)
        if background or self._shard:  # A marker must not merge into a slower lane.
            row["id"] = digest(row["id"], background, self._shard, length=32)
        self._run(
            "INSERT INTO {table} (event_id, topic, body, visible_at, background, namespace, shard) "
            "VALUES (:id, :topic, :body, :now + :delay, :background, :namespace, :shard) "
            "ON CONFLICT (event_id) WHERE attempts = 0 DO UPDATE SET visible_at = excluded.visible_at "
            "WHERE excluded.visible_at < {table}.visible_at",
            delay=delay,
            background=int(background),
            namespace=namespace,
            **row,
        )

    def put_dead(self, marker: CloudEvent, error: str) -> None:
        self._run(
            f"{_ADD_DEAD} VALUES (:id, :topic, :body, 1, :now, :error, 1) {_KEEP_NEWEST}",
            error=one_line(error),
            **_row(marker),
        )

    def receive(self, limit: int, visibility: float, *, background: bool = True) -> list[Entry]:
        taken: list[Entry] = []
        now, candidates = time.time(), ", ".join(_NEXT if background else _NEXT[:2])
        while len(taken) < limit:
            rows = self._run(
                "UPDATE {table} SET attempts = attempts + 1, visible_at = :until, receipt = :unique || rowid "
                f"WHERE rowid = (SELECT COALESCE({candidates}) WHERE EXISTS (SELECT 1 FROM {{table}} WHERE {_DUE})) "
                f"RETURNING {_ENTRY}, receipt, background, namespace",
                now=now,
                until=math.nextafter(now + visibility, math.inf),
                unique=uuid.uuid4().hex,
                **self._last,
            )
            if not rows:
                break
            *entry, lane, namespace = rows[0]
            self._last[f"last{lane}"] = namespace
            taken.append(Entry(*entry))
        return taken

    def ack(self, entry: Entry) -> None:
        self._run("DELETE FROM {table} WHERE " + _HELD, receipt=entry.receipt)

    def retry(self, entry: Entry, delay: float, error: str) -> None:
        self._run(
            "UPDATE {table} SET visible_at = :now + :delay, error = :error, receipt = '' WHERE " + _HELD,
            delay=delay,
            error=one_line(error),
            receipt=entry.receipt,
        )

    def dead_letter(self, entry: Entry, error: str) -> None:
        self._run(
            f"{_ADD_DEAD} SELECT event_id, topic, body, attempts, :now, :error, 1 FROM {{table}} "
            f"WHERE {_HELD} {_KEEP_NEWEST}",
            "DELETE FROM {table} WHERE " + _HELD,
            error=one_line(error),
            receipt=entry.receipt,
        )

    def entries(self, *, dead: bool = False) -> Iterator[Entry]:
        rows = self._run(f"SELECT {_ENTRY} FROM {{table}} WHERE dead = :dead ORDER BY visible_at", dead=int(dead))
        return (Entry(*row) for row in rows)

    def depth(self, *, dead: bool = False) -> int:
        return int(self._run("SELECT count(*) FROM {table} WHERE dead = :dead", dead=int(dead))[0][0])

    def redrive(self) -> int:
        # Under a key of its own, a marker cannot collide with an equal one that is pending.
        rows = self._run(
            "UPDATE {table} SET dead = 0, attempts = 0, visible_at = :now, event_id = :unique || rowid "
            "WHERE dead = 1 RETURNING 1",
            unique=uuid.uuid4().hex,
        )
        return len(rows)

    def purge(self, *, dead: bool = False) -> int:
        return len(self._run("DELETE FROM {table} WHERE dead = :dead RETURNING 1", dead=int(dead)))

    def _run(self, *templates: str, **values: object) -> list[Any]:
        database = self._database
        statements = [template.format(table=database.table, row_lock=database.row_lock) for template in templates]
        return database.run(statements, {"now": time.time(), "shard": self._shard} | values)


def _row(marker: CloudEvent) -> Obj:
    """The keys are digests, since PostgreSQL cannot index long text."""
    topic = [marker.get_type(), marker.get_subject() or marker.get_id()]
    return {"id": digest(marker.get_id(), length=32), "topic": digest(topic, length=32), "body": events.to_json(marker)}
