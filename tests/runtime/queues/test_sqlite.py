"""What only the embedded queue does."""

import sqlite3
from contextlib import closing

import pytest

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.queues.sqlite import FORMAT
from tests.support.commands import ebbtide


@pytest.fixture
def file(tmp_path):
    return tmp_path / "queue.db"


def test_a_file_that_cannot_be_opened_fails_each_use_until_it_can(tmp_path):
    queue = open_queue(f"sqlite:///{tmp_path}/later/queue.db")
    with pytest.raises(EbbtideError, match=r"later/queue\.db failed: unable to open"):
        queue.depth()
    (tmp_path / "later").mkdir()
    assert queue.depth() == 0


def test_a_file_of_a_newer_format_is_refused_and_left_alone(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = file.read_bytes()
    with pytest.raises(EbbtideError, match="needs a newer release"):
        open_queue(f"sqlite:///{file}").depth()
    assert file.read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_left_alone(file):
    file.write_text("my notes\n" * 100)
    with pytest.raises(EbbtideError, match=r"queue\.db failed: file is not a database"):
        open_queue(f"sqlite:///{file}").depth()
    assert file.read_text() == "my notes\n" * 100


def test_three_slashes_mean_a_relative_path_and_four_an_absolute_one(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    open_queue("sqlite:///queue.db").put(Wake("stack", "team", "app").event())
    assert open_queue(f"sqlite:///{file}").depth() == 1


@pytest.mark.parametrize("url", ["", "queue.db", "sqlite:///", "sqlite://queue.db"])
def test_a_url_that_names_no_file_is_refused(url):
    with pytest.raises(BadInput, match="--queue"):
        open_queue(url)


def test_a_file_that_is_overwritten_fails_the_check_and_work_goes_on_once_it_is_removed(file):
    queue = open_queue(f"sqlite:///{file}")
    queue.put(Wake("stack", "team", "a").event())
    queue.check()
    file.write_text("my notes\n" * 1000)
    with pytest.raises(EbbtideError, match=r"queue\.db"):
        queue.check()
    file.unlink()
    queue.put(Wake("stack", "team", "b").event())
    assert len(open_queue(f"sqlite:///{file}").receive(9, 60)) == 1


def test_markers_reach_other_processes_again_after_the_file_is_removed(file):
    (queue := open_queue(f"sqlite:///{file}")).put(Wake("stack", "team", "a").event())
    file.unlink()
    queue.put(Wake("stack", "team", "b").event())
    assert "stack/team/b" in ebbtide("queue", "list", f"--queue=sqlite:///{file}").stdout


def test_a_file_that_can_only_be_read_fails_the_check(file):
    (queue := open_queue(f"sqlite:///{file}")).check()
    queue._database._close()
    with file.open("r+b") as header:  # Root may write any file, so this marks it as read-only in its own header.
        header.seek(18)
        header.write(b"\3")
    with pytest.raises(EbbtideError, match="readonly"):
        queue.check()


def test_an_old_sqlite_is_refused_at_the_start(file, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(EbbtideError, match=r"needs SQLite 3\.35 or later"):
        open_queue(f"sqlite:///{file}")


def test_a_look_at_a_mistyped_path_names_it_and_makes_no_file(file):
    open_queue(f"sqlite:///{file}").check()
    said = ebbtide("queue", "list", f"--queue=sqlite:///{file.with_name('qeueu.db')}", code=1).stderr
    assert f"no queue at {file.parent}/qeueu.db; did you mean queue.db?" in said
    assert not file.with_name("qeueu.db").exists()
