"""The dispatcher, with a made-up controller and no cluster."""

import time
from types import SimpleNamespace

import pytest

from ebbtide.common.errors import BadInput, EbbtideError
from ebbtide.kube.errors import ApiError, Stale
from ebbtide.kube.kinds import CONFIG_MAP
from ebbtide.kube.view import View
from ebbtide.runtime import events, hints, plan
from ebbtide.runtime.controller import BatchJob, Context, Controller, Key, Reconciler, Watch
from ebbtide.runtime.dispatch import MAX_ATTEMPTS, Dispatcher
from ebbtide.runtime.hints import Changed, Resume, Wake
from ebbtide.runtime.plan import Plan
from ebbtide.runtime.settings import RuntimeSettings

WRITE = plan.create(CONFIG_MAP, CONFIG_MAP.new({"name": "child", "namespace": "team"}))


class Scripted:
    """Its reconcilers and batch jobs all return the given plans, or raise the given errors, one after the other."""

    def __init__(self, *plans, conflicts=0, **settings):
        self.plans, self.conflicts = list(plans), conflicts
        self.keys, self.conflicted, self.stored, self.writes = [], [], [], 0
        controller = Controller(
            "made-up",
            RuntimeSettings,
            reconcilers=[
                Reconciler("local", CONFIG_MAP, self._decide, [Watch(CONFIG_MAP, View)]),
                Reconciler("global", None, self._decide, [Watch(CONFIG_MAP, View)]),
            ],
            jobs=[
                BatchJob("local", self._step, lambda settings: 1, namespaced=True),
                BatchJob("global", self._step, lambda settings: 1),
            ],
        )
        context = Context(SimpleNamespace(create=self._create), RuntimeSettings(**settings))
        self.dispatcher = Dispatcher(context, [controller], lambda event, delay: self.stored.append((event, delay)))

    def take(self, hint):
        self.dispatcher(hint.event())
        return self

    @property
    def markers(self):
        return [hints.read(event) for event, _ in self.stored]

    def _decide(self, context, key):
        self.keys.append(key)
        self.conflicted.append(context.conflicted)
        if isinstance(planned := self.plans.pop(0), Exception):
            raise planned
        return planned

    def _step(self, context, applier, key, progress):
        assert progress == {"page": 2}
        return self._decide(context, key)

    def _create(self, kind, body):
        if self.conflicts:
            self.conflicts -= 1
            raise ApiError(409, "conflict")
        self.writes += 1
        return body


def wake(function="local", namespace="team", name="app", due=None):
    return Wake(function, namespace, name, due)


def resume(function="local", namespace="team", name="app", due=None):
    return Resume(function, namespace, name, {"page": 2}, due)


either = pytest.mark.parametrize("marker", [wake, resume])


@either
def test_again_decides_anew_at_once_and_each_plans_markers_are_stored(marker):
    first, second = wake(name="first"), resume(name="second")
    done = Scripted(Plan([WRITE], markers=[first], again=True), Plan([WRITE], markers=[second])).take(marker())
    assert (done.keys, done.writes, done.markers) == ([Key("team", "app")] * 2, 2, [first, second])


@either
def test_again_cannot_go_on_for_ever(marker):
    endless = Scripted(*[Plan([WRITE], again=True)] * 2 * MAX_ATTEMPTS)
    with pytest.raises(EbbtideError, match="kept changing"):
        endless.take(marker())
    assert endless.writes == MAX_ATTEMPTS


@either
def test_requeue_at_stores_the_same_work_for_that_time(marker):
    at = time.time() + 600
    done = Scripted(Plan([WRITE], again=True), Plan(requeue_at=at)).take(marker())
    ((event, delay),) = done.stored
    assert (done.markers, event.get_extension("concern")) == ([marker(due=at)], "made-up")
    assert delay == pytest.approx(600, abs=60)


@either
def test_without_a_write_only_a_timer_that_came_early_is_stored(marker):
    at = time.time() + 600
    assert Scripted(Plan(requeue_at=at)).take(marker()).markers == []
    assert Scripted(Plan(requeue_at=at)).take(marker(due=at + 1)).markers == []
    assert Scripted(Plan(requeue_at=at)).take(marker(due=at)).markers == [marker(due=at)]


def test_after_a_conflict_a_reconciler_decides_again_and_is_told():
    done = Scripted(Plan([WRITE]), Plan([WRITE]), conflicts=1).take(wake())
    assert (done.conflicted, done.writes) == ([False, True], 1)


def test_after_a_conflict_a_batch_jobs_step_is_left_to_the_queue():
    job = Scripted(Plan([WRITE], markers=[resume()]), Plan([WRITE]), conflicts=1)
    with pytest.raises(Stale):
        job.take(resume())
    assert (len(job.keys), job.markers) == (1, [])


@either
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"name": "../secrets"}, "not a valid name"),
        ({"name": "App"}, "not a valid name"),
        ({"name": "a" * 254}, "not a valid name"),
        ({"function": "global", "name": "a/b"}, "not a valid name"),
        ({"namespace": "team/secrets"}, "not a valid namespace"),
        ({"namespace": "a.b"}, "not a valid namespace"),
        ({"namespace": ""}, "names no namespace"),
    ],
)
def test_a_marker_with_a_bad_name_or_namespace_is_bad_input(marker, names, cause):
    idle = Scripted()
    for refuse in (idle.dispatcher.check, idle.dispatcher):
        with pytest.raises(BadInput, match=cause):
            refuse(marker(**names).event())
    assert idle.keys == []


@either
def test_work_without_a_namespace_is_given_none_and_is_done_under_any_watch_namespace(marker):
    done = Scripted(Plan(), watch_namespace="other").take(marker("global", namespace="../ignored"))
    assert done.keys == [Key("", "app")]


@either
@pytest.mark.parametrize("names", [{"function": "newer"}, {"namespace": "other"}])
def test_a_marker_for_someone_else_is_kept_for_a_retry(marker, names):
    with pytest.raises(EbbtideError, match="another controller or namespace") as caught:
        Scripted(watch_namespace="team").take(marker(**names))
    assert not isinstance(caught.value, BadInput)


def test_a_reconcilers_failure_stops_no_other_and_does_not_get_the_event_dropped():
    both = Scripted(BadInput("an odd object"), Plan([WRITE]))
    with pytest.raises(EbbtideError, match="an odd object") as caught:
        both.take(Changed.of(CONFIG_MAP.ref("team", "app")))
    assert not isinstance(caught.value, BadInput)
    assert (both.keys, both.writes) == ([Key("team", "app"), Key("", "app")], 1)


@pytest.mark.parametrize("names", [{"function": "elsewhere"}, {"namespace": "other"}])
def test_a_forwarded_change_for_someone_else_is_ignored(names):
    idle = Scripted(watch_namespace="team")
    idle.dispatcher(events.extended(wake(**names).event(), cause="change"))
    assert idle.keys == []


@pytest.mark.parametrize(("writes", "expected"), [([], "background"), ([WRITE], None)])
def test_the_markers_of_background_work_are_background_work_until_it_writes(writes, expected):
    done = Scripted(Plan(writes, markers=[wake(name="next")]))
    done.dispatcher(events.extended(wake().event(), cause="background"))
    assert [event.get_extension("cause") for event, _ in done.stored] == [expected]
