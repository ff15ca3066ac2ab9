"""The PostgreSQL queue's database. Its URL may hold a password, so no error quotes it."""

import re
import threading
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.objects import Obj
from ebbtide.runtime.queues import sql
from ebbtide.runtime.queues.base import one_line

FORMAT = 1
#: Without these, a server that has gone silent would block a call for many minutes. The URL can override them.
_DEFAULTS: Obj = {"connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 10, "keepalives_interval": 5}
_SCHEMA_LOCK = int.from_bytes(b"ebbtide")

Connection = psycopg.Connection[Any]


class Postgres:
    table = "ebbtide_markers"
    row_lock = "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str) -> None:
        self._options, self._lock = _DEFAULTS | _parse(url), threading.Lock()
        self._name = f"the PostgreSQL queue {self._options.get('host', '')}/{self._options.get('dbname', '')}"
        self._connection: Connection | None = None

    def verify(self) -> None:
        """The server looks after its files."""

    def run(self, statements: list[str], values: Obj) -> list[Any]:
        try:
            with self._lock:
                if self._connection and not self._connection.closed:
                    try:
                        return _execute(self._connection, statements, values)
                    except psycopg.errors.ReadOnlySqlTransaction:
                        self._connection.close()  # After a failover, the name may by now lead to the new primary.
                    except psycopg.Error:
                        # Only use shows that the server has restarted. Every operation is safe to repeat.
                        if not self._connection.broken:
                            raise
                self._connection = self._connect()
                return _execute(self._connection, statements, values)
        except psycopg.Error as error:
            raise EbbtideError(f"{self._name} failed: {one_line(error.diag.message_primary or error)}") from None

    def _connect(self) -> Connection:
        connection = psycopg.connect(autocommit=True, **self._options)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            connection.execute("SET statement_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'")
            if (found := self._stored_format(connection)) > FORMAT:
                raise EbbtideError(f"{self._name} has format {found}, which needs a newer release")
            self._add_lanes(connection)
            on_failure.pop_all()
        return connection

    def _stored_format(self, connection: Connection) -> int:
        """Creates the tables only where they are missing, so that a role which cannot create any can use them."""
        read = "SELECT coalesce(max(version), 0) FROM ebbtide_format"
        with suppress(psycopg.errors.UndefinedTable):
            return int(connection.execute(read).fetchall()[0][0])
        with connection.transaction():
            # IF NOT EXISTS does not see what another transaction is still creating.
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
            connection.execute(f"CREATE TABLE IF NOT EXISTS ebbtide_format AS SELECT {FORMAT} AS version")
            connection.execute(sql.schema(self.table, "rowid BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"))
            return int(connection.execute(read).fetchall()[0][0])

    def _add_lanes(self, connection: Connection) -> None:
        find = "SELECT 1 FROM pg_attribute WHERE attrelid = %s::regclass AND attname = 'shard'"
        if connection.execute(find, [self.table]).fetchall():
            return
        try:
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
                if not connection.execute(find, [self.table]).fetchall():
                    connection.execute(sql.lanes(self.table))
        except psycopg.errors.InsufficientPrivilege:
            remedy = "run `ebbtide queue list` once as the role that owns it"
            raise EbbtideError(f"{self._name} needs more columns in {self.table}; {remedy}") from None


def _execute(connection: Connection, statements: list[str], values: Obj) -> list[Any]:
    with connection.transaction() if len(statements) > 1 else nullcontext():
        for statement in statements:
            cursor = connection.execute(re.sub(r":(\w+)", r"%(\1)s", statement), values)
        return cursor.fetchall() if cursor.description else []


def _parse(url: str) -> Obj:
    # With a bare @ or / in it, part of a password would be read as a host, port or database, which errors do name.
    with suppress(psycopg.Error, UnicodeError):
        options = conninfo_to_dict(url)
        if re.fullmatch(r"\w+://([^@/?]*@)?[^@]*", url) and re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
            return options
    raise BadInput(
        "--queue: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode special characters"
    )
