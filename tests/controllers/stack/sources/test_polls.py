"""Stacks that follow one branch share its look-ups."""

import socket

import pytest

from ebbtide.controllers.stack import CONTROLLER
from ebbtide.controllers.stack.sources import poll
from ebbtide.git.remote import Remote
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.errors import Stale
from ebbtide.kube.objects import annotation
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Changed, Resync

NAMES = [f"app{number}" for number in range(5)]


class Functions:
    """The stack function alone, with a count of its real look-ups and a list for a queue."""

    def __init__(self, world, monkeypatch, git_timeout=10):
        self.world, self.markers, self.look_ups = world, [], []
        self.context = Context(world.kube, AllSettings(watch_namespace=world.namespace, git_timeout=git_timeout))
        self.dispatch = Dispatcher(self.context, [CONTROLLER], lambda marker, delay: self.markers.append(marker))
        look_up = Remote.look_up
        monkeypatch.setattr(Remote, "look_up", lambda *args: self.look_ups.append(args) or look_up(*args))

    def reconcile(self):
        for name in NAMES:
            self.dispatch(Changed.of(STACK.ref(self.world.namespace, name)).event())

    def resync(self):
        """The number of look-ups in one resync and all that follows from it."""
        self.markers[:], self.look_ups[:] = [Resync().event()], []
        while self.markers:
            self.dispatch(self.markers.pop(0))
            self.markers[:] = [
                m for m in self.markers if not (m.get_data().get("due") and m.get_data()["function"] == "stack")
            ]
        self.reconcile()
        return len(self.look_ups)

    def commits(self):
        return {workspace["spec"]["git"]["ref"] for workspace in self.world.all(WORKSPACE)}


@pytest.fixture
def functions(bare, monkeypatch):
    for name in NAMES:
        bare.stack(name, commit=None, branch="main")
    made = Functions(bare, monkeypatch)
    made.reconcile()
    return made


def test_a_poll_is_one_look_up_and_writes_only_when_the_branch_has_moved(bare, functions):
    before = bare.all(STACK)
    assert (functions.resync(), bare.all(STACK)) == (1, before)
    newer = bare.repository.commit({})
    assert (functions.resync(), functions.commits()) == (1, {newer})


def test_a_branch_that_is_gone_costs_one_look_up_too(bare, functions):
    bare.repository.git("branch", "--move", "main", "aside")
    assert functions.resync() == 1
    assert all("no branch or tag main" in bare.condition("Stalled", name=name).message for name in NAMES)
    bare.repository.git("branch", "--move", "aside", "main")
    assert functions.resync() == 1
    assert all(bare.condition("Reconciling", name=name) for name in NAMES)


def test_other_credentials_get_no_share_of_an_answer(bare, functions):
    bare.patch(STACK, NAMES[0], spec={"gitAuth": {"accessToken": bare.secret("git", token="another")}})
    functions.reconcile()
    assert functions.resync() == 2


def test_a_large_poll_goes_on_through_markers(bare, functions, monkeypatch):
    monkeypatch.setattr(poll, "CHANGES_PER_INVOCATION", 2)
    newer = bare.repository.commit({})
    assert (functions.resync(), functions.commits()) == (3, {newer})


def test_a_slow_poll_cannot_bring_an_older_commit_back(bare, functions):
    source = Key("", bare.get(STACK, NAMES[0])["metadata"]["labels"][names.SOURCE])
    bare.repository.commit({})
    slow = poll.reconcile(functions.context, source)
    newest = bare.repository.commit({})
    functions.resync()
    with pytest.raises(Stale):
        Applier(bare.kube).apply(slow)
    assert all(newest in annotation(stack, names.REVISION) for stack in bare.all(STACK))


def test_a_request_and_a_resume_take_the_newest_commit_without_waiting_for_a_poll(bare, functions):
    bare.annotate(names.SUSPEND, "true", NAMES[0])
    functions.reconcile()
    newer = bare.repository.commit({})
    bare.annotate(names.SUSPEND, None, NAMES[0])
    bare.ask_for_run("now", NAMES[1])
    functions.reconcile()
    assert [bare.get(WORKSPACE, name)["spec"]["git"]["ref"] == newer for name in NAMES[:3]] == [True, True, False]


def test_a_silent_server_is_asked_once(bare, monkeypatch):
    functions = Functions(bare, monkeypatch, git_timeout=0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(poll, "SECONDS_PER_INVOCATION", 0.2)
        for name in NAMES:
            bare.stack(name, commit=None, branch="main", projectRepo=f"git://127.0.0.1:{silent.getsockname()[1]}/infra")
        functions.reconcile()
        assert functions.resync() == 1


def test_a_stack_that_refuses_its_note_holds_up_no_other(bare, functions):
    newer = bare.repository.commit({})
    source = Key("", bare.get(STACK, NAMES[0])["metadata"]["labels"][names.SOURCE])
    planned = poll.reconcile(functions.context, source)
    planned.writes[1].body["metadata"]["labels"] = {"not a label": ""}
    Applier(bare.kube).apply(planned)
    assert [newer in annotation(stack, names.REVISION) for stack in bare.all(STACK)] == [True, False, True, True, True]
    assert "SourceUnavailable" in bare.reasons()
