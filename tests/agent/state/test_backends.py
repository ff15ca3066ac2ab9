"""OpenTofu's `pg` and `consul` backends, against real servers."""

import json
from contextlib import suppress

import psycopg
import pytest
import urllib3

from ebbtide.dev import processes, tools
from ebbtide.dev.cluster import free_port
from ebbtide.resources.kinds import STACK
from tests.agent.state.notes import Notes, kill, stalled
from tests.agent.state.test_kills import GATED
from tests.support.postgres import postgres
from tests.support.waiting import until

pytestmark = pytest.mark.long


def backend_file(type_, **settings):
    return {"backend.tf.json": json.dumps({"terraform": {"backend": {type_: settings}}})}


class Table:
    def __init__(self, url, connection):
        self.files, self.env = backend_file("pg"), {"PG_CONN_STR": f"{url}?sslmode=disable"}
        self.execute = connection.execute

    def read(self):
        found = self.execute("SELECT data FROM terraform_remote_state.states WHERE name = 'dev'").fetchone()
        return found and found[0]

    def write(self, state):
        self.execute("INSERT INTO terraform_remote_state.states (name, data) VALUES ('dev', %s)", [state])

    def erase(self):
        self.execute("DELETE FROM terraform_remote_state.states WHERE name = 'dev'")


class Key:
    def __init__(self, address):
        self.files, self.env = backend_file("consul", address=address, path="notes"), {}
        self._url = f"http://{address}/v1/kv/notes-env:dev"

    def is_served(self):
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", self._url, retries=False).status == 404

    def read(self):
        return urllib3.request("GET", f"{self._url}?raw").data

    def write(self, state):
        urllib3.request("PUT", self._url, body=state)

    def erase(self):
        urllib3.request("DELETE", self._url)


@pytest.fixture
def in_postgres(live, cli_config):
    with postgres(live.folder / "postgres") as server:
        url = server.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            yield Notes(live, cli_config, Table(url, connection))


@pytest.fixture
def in_consul(live, cli_config):
    ports = {name: free_port() for name in ("http", "server", "serf_lan")} | {"dns": -1, "grpc": -1, "serf_wan": -1}
    (live.folder / "consul.json").write_text(json.dumps({"ports": ports, "disable_update_check": True}))
    argv = [tools.fetch(["consul 1.*"]) / "consul", "agent", "-dev", "-bind=127.0.0.1", "-config-file=consul.json"]
    with processes.start(argv, log := live.folder / "consul.log", {}) as server:
        try:
            until((key := Key(f"127.0.0.1:{ports['http']}")).is_served, log.read_text)
            yield Notes(live, cli_config, key)
        finally:
            server.kill()


@pytest.fixture(params=["in_postgres", "in_consul"])
def notes(request):
    return request.getfixturevalue(request.param)


def test_a_stack_outlives_a_kill_and_an_erased_state_and_is_destroyed(notes, live):
    live.commit = live.repository.commit({"main.tf": GATED})
    live.switch("hold", True)
    notes.start(retryOnUpdateConflict=True, destroyOnFinalize=True)
    notes.until_paused()
    kill(live)
    live.switch("hold", False)
    live.ended()  # Consul keeps the dead run's lock for half a minute.
    backup = notes.backend.read()
    notes.backend.erase()
    live.ask_for_run("again")
    stalled(live, "StateLost")
    notes.backend.erase()  # Selecting the workspace has made an empty one.
    notes.backend.write(backup)
    live.ask_for_run("it is back")
    live.ended()
    assert notes.made() == ["first"]
    live.delete(STACK)
    live.gone(STACK)
    assert (notes.made(), json.loads(notes.backend.read())["resources"]) == ([], [])


def test_a_lock_in_postgres_holds_a_run_back_and_no_unlock_is_offered(in_postgres, live):
    in_postgres.applied(retryMaxBackoffDurationSeconds=None)
    in_postgres.backend.execute("SELECT pg_advisory_lock(id) FROM terraform_remote_state.states WHERE name = 'dev'")
    live.ask_for_run("again")
    assert live.ended("failed")["lastUpdate"]["message"].endswith("session with the backend ends.")
    live.condition("Reconciling", "StateLocked")
    in_postgres.backend.execute("SELECT pg_advisory_unlock_all()")
    live.ask_for_run("released")
    live.ended()
