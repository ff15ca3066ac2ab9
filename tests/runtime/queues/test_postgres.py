"""What only the PostgreSQL queue does."""

import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from ebbtide.common.errors import EbbtideError
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.queues.postgres import FORMAT
from tests.support.postgres import PASSWORD, USER

MARKER = Wake("stack", "team", "app").event()


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


def test_a_restart_of_the_server_loses_nothing_and_fails_only_the_calls_made_meanwhile(postgres_server, postgres_url):
    idle, busy = open_queue(postgres_url), open_queue(postgres_url.replace("postgresql:", "postgres:"))
    idle.put(MARKER)
    assert busy.depth() == 1
    postgres_server.stop()
    try:
        with pytest.raises(EbbtideError, match=r"^the PostgreSQL queue 127\.0\.0\.1/test_\w+ failed: .*refused.*\Z"):
            busy.depth()
    finally:
        postgres_server.start()
    assert (idle.depth(), busy.depth()) == (1, 1)


def test_a_connection_that_a_failover_left_read_only_is_made_again(postgres_url, admin):
    open_queue(postgres_url).depth()
    admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
    queue = open_queue(postgres_url)
    with pytest.raises(EbbtideError, match="read-only"):
        queue.put(MARKER)
    admin.execute(f"ALTER DATABASE {admin.info.dbname} RESET default_transaction_read_only")
    queue.put(MARKER)
    assert queue.depth() == 1


def test_many_that_start_at_once_create_the_tables_once(postgres_url, admin):
    together = threading.Barrier(8)

    def start(_):
        together.wait()
        return open_queue(postgres_url).depth()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(start, range(8))) == [0] * 8
    assert admin.execute("SELECT version FROM ebbtide_format").fetchall() == [(FORMAT,)]


def test_a_receiver_passes_over_a_row_that_another_has_locked(postgres_url, admin):
    queue = open_queue(postgres_url)
    queue.put(MARKER)
    queue.put(Wake("stack", "team", "other").event())
    with admin.transaction():
        admin.execute("SELECT 1 FROM ebbtide_markers LIMIT 1 FOR UPDATE")
        assert len(queue.receive(10, 600)) == 1


def test_tables_of_a_newer_format_are_refused(postgres_url, admin):
    open_queue(postgres_url).depth()
    admin.execute("UPDATE ebbtide_format SET version = version + 1")
    with pytest.raises(EbbtideError, match=f"has format {FORMAT + 1}, which needs a newer release"):
        open_queue(postgres_url).put(MARKER)


def test_once_the_tables_exist_the_documented_rights_are_enough(postgres_url, admin):
    open_queue(postgres_url).depth()
    admin.execute(f"CREATE ROLE limited LOGIN PASSWORD '{PASSWORD}'")
    admin.execute("GRANT SELECT ON ebbtide_format TO limited")
    admin.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ebbtide_markers TO limited")
    queue = open_queue(postgres_url.replace(f"//{USER}:", "//limited:"))
    queue.put(MARKER)
    queue.dead_letter(*queue.receive(1, 600), "it broke")
    assert queue.redrive() == 1


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("me:hush@{server}/db", "password authentication failed"),
        ("me@{server}/db?password=hush", "password authentication failed"),
        ("me:hush%zz@{server}/db", "percent-encode"),
        ("me:hush%ff@{server}/db", "percent-encode"),
        ("me:hush@{server}/db?password=a&hush", "percent-encode"),
        ("{server}/hush@{server}/db", "percent-encode"),
        ("me:a@{server}/hush@{server}/db", "percent-encode"),
        ("127.0.0.1:hush", "percent-encode"),
    ],
)
def test_a_wrong_or_badly_written_password_is_never_shown(postgres_server, rest, reason):
    with pytest.raises(EbbtideError, match=reason) as caught:
        open_queue("postgresql://" + rest.format(server=f"127.0.0.1:{postgres_server.port}")).depth()
    assert "hush" not in "".join(traceback.format_exception(caught.value))
