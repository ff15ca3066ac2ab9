"""A pytest plugin that marks as `pure` each test that starts no process, opens no socket and does not sleep.

It follows the names in a test and its fixtures through our code. If none leads to a way out, the test is pure.
That can miss a call, so a pure test which does start a process or open a socket fails.
"""

import inspect
import sys
import threading
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import pytest

SLOW_FOLDERS = [Path(__file__).with_name(name) for name in ("faults", "fuzz", "limits", "node", "shipped")]
WAYS_OUT = {"subprocess", "multiprocessing", "socket", "socketserver", "cheroot", "rattler"}
#: The product has these on paths that a test can avoid, so they count only in the tests' own code.
WAYS_OUT_OF_TESTS = {"sleep", "urllib3", "getfixturevalue"}
_AUDITED = {"socket.__new__", "subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"}
# Only the test's own thread is guarded, as the servers of other tests may be running beside it.
_thread = threading.local()


def pytest_configure(config):
    config.addinivalue_line("markers", "pure: given to each test that needs no process, socket or sleep")
    config.addinivalue_line("markers", "impure: for a test that is taken for pure and is not")
    sys.addaudithook(_guard)


def pytest_ignore_collect(collection_path, config):
    return True if config.option.markexpr == "pure" and collection_path in SLOW_FOLDERS else None


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if any(map(item.get_closest_marker, ("long", "impure"))) or any(map(item.path.is_relative_to, SLOW_FOLDERS)):
            continue
        fixtures = [each.func for overrides in item._fixtureinfo.name2fixturedefs.values() for each in overrides]
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if not any(map(leads_out, _ours([item.function, *fixtures, *parameters]))):
            item.add_marker("pure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    _thread.is_pure = item.get_closest_marker("pure") is not None
    try:
        return (yield)
    finally:
        _thread.is_pure = False


pytest_runtest_setup = pytest_runtest_call


def _guard(event, arguments):
    if event in _AUDITED and getattr(_thread, "is_pure", False):
        pytest.fail(f"{event} in a test that was taken for pure; if it is needed, add @pytest.mark.impure")


@cache
def leads_out(start):
    reached, waiting = {start}, [start]
    while waiting:
        is_way_out, further = _uses(waiting.pop())
        if is_way_out:
            return True
        waiting += further - reached
        reached |= further
    return False


@cache
def _uses(code):
    """Whether a function or class names a way out, and the functions and classes of ours that it names."""
    if isinstance(code, type):
        members = [getattr(each, "fget", None) or getattr(each, "func", each) for each in _members(code)]
        return any(_package(base) in WAYS_OUT for base in code.__mro__), _ours([*members, *code.__bases__])
    names = _names(code.__code__)
    named = [code.__globals__[name] for name in names if name in code.__globals__]
    named += [vars(module).get(name) for module in named if isinstance(module, ModuleType) for name in names]
    ways_out = WAYS_OUT | (WAYS_OUT_OF_TESTS if _package(code) == "tests" else set())
    return not ways_out.isdisjoint([*names, *map(_package, named)]), _ours(named)


def _members(class_):
    return [each for each in vars(class_).values() if inspect.isroutine(each) or isinstance(each, property)]


def _names(code):
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _ours(things):
    bare = [inspect.unwrap(each) for each in things if inspect.isroutine(each) or isinstance(each, type)]
    bare = [each.hypothesis.inner_test if hasattr(each, "is_hypothesis_test") else each for each in bare]
    return {each for each in bare if _package(each) in ("ebbtide", "tests")}


def _package(thing):
    return (thing.__module__ or "").partition(".")[0] if isinstance(thing, FunctionType | type) else ""
