"""The embedded queue's database: one file, which the processes of one machine can share."""

import sqlite3
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ebbtide.common.errors import EbbtideError
from ebbtide.kube.objects import Obj
from ebbtide.runtime.queues import sql

FORMAT = 1
_BUSY_SECONDS = 10
#: For `RETURNING`.
_OLDEST_RELEASE = (3, 35)


class Sqlite:
    table = "markers"
    row_lock = ""  # A writer has the whole file to itself.

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_RELEASE:
            oldest = ".".join(map(str, _OLDEST_RELEASE))
            raise EbbtideError(
                f"the queue needs SQLite {oldest} or later, and this Python has {sqlite3.sqlite_version}"
            )
        self._path, self._lock = path, threading.Lock()
        self._file: int | None = None
        self._connection: sqlite3.Connection | None = None

    def run(self, statements: list[str], values: Obj) -> list[Any]:
        with self._lock:
            try:
                if self._connection is None or self._file != self._identity():
                    self._close()
                    self._connection, self._file = self._connect(), self._identity()
                with self._connection as connection:
                    connection.execute("BEGIN")
                    return [connection.execute(statement, values).fetchall() for statement in statements][-1]
            except sqlite3.Error as error:
                self._close()  # It would never see that the file has been mended.
                raise EbbtideError(f"the queue {self._path} failed: {error}") from None

    def verify(self) -> None:
        with self._lock:
            self._close()
        if (verdict := self.run(["PRAGMA quick_check(1)"], {})[0][0]) != "ok":
            raise EbbtideError(f"the queue {self._path} is damaged; remove it, and a new one is made: {verdict}")

    def _identity(self) -> int | None:
        """It changes when the file is removed or replaced."""
        try:
            return self._path.stat().st_ino
        except OSError:
            return None

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise EbbtideError(f"the queue {self._path} has format {found}, which needs a newer release")
            if found < FORMAT:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {sql.schema(self.table)} PRAGMA user_version = {FORMAT}; COMMIT"
                )
            _add_lanes(connection, self.table)
            _use_write_ahead_log(connection)
            on_failure.pop_all()
        return connection


def _add_lanes(connection: sqlite3.Connection, table: str) -> None:
    def has_them() -> bool:
        return any(name == "shard" for _, name, *_ in connection.execute(f"PRAGMA table_info({table})").fetchall())

    if not has_them():
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in () if has_them() else sql.lanes(table).split(";"):
                connection.execute(statement)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # This switch ignores the busy timeout, and processes that start together do collide on it.
    give_up_at = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.02)
