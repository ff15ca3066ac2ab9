"""What only the embedded queue does."""

import sqlite3
from contextlib import closing

import pytest

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.runtime.hints import Wake
from ebbtide.runtime.queues import open_queue
from ebbtide.runtime.queues.sqlite import FORMAT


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
