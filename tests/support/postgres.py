"""A real PostgreSQL server on loopback, fetched once from conda-forge into the user's cache."""

import os
import signal
import uuid
from contextlib import contextmanager

import psycopg

from ebbtide.dev import processes, tools
from ebbtide.dev.cluster import free_port
from tests.support.waiting import until

VERSION, USER, PASSWORD = 17, "ebbtide", "open-sesame"
# PostgreSQL refuses to run as root. In a user namespace root is nobody, and still owns its files.
_NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def programs():
    return tools.fetch([f"postgresql {VERSION}.*"])


class Postgres:
    def __init__(self, folder, host="127.0.0.1"):
        folder.mkdir(parents=True, exist_ok=True)
        self._programs, self._host, self._log, self._server = programs(), host, folder / "postgres.log", None
        (folder / "password").write_text(PASSWORD)
        initdb = self._run("initdb", "data", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "-N")
        assert initdb.wait() == 0, self._log.read_text()
        (folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        self.port = free_port()

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def start(self):
        self._log.write_text("")
        self._server = self._run("postgres", "-Ddata", f"-h{self._host}", f"-p{self.port}", "-F", "-k", "")
        until(lambda: "ready to accept" in self._log.read_text() or self._server.poll(), self._log.read_text)
        assert self._server.poll() is None, self._log.read_text()

    def stop(self):
        if self._server:
            self._server.send_signal(signal.SIGINT)  # Unlike SIGTERM, this does not wait for clients to leave.
            self._server.wait()

    def _url(self, database):
        return f"postgresql://{USER}:{PASSWORD}@{self._host}:{self.port}/{database}"

    def _run(self, program, *args):
        return processes.start([*_NOT_ROOT, self._programs / program, *args], self._log, {"PATH": os.defpath})


@contextmanager
def postgres(folder, host="127.0.0.1"):
    server = Postgres(folder, host)
    try:
        server.start()
        yield server
    finally:
        server.stop()
