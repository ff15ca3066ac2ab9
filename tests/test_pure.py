"""Which tests are taken for pure, and the guard on them."""

import importlib
import sys

import pytest

from ebbtide.common.times import parse_duration
from ebbtide.hosts.serve import admitting
from tests.pure import leads_out
from tests.support import commands
from tests.support.waiting import until


@pytest.mark.parametrize(
    "code",
    [lambda: commands.ebbtide("--help"), lambda: admitting(None), lambda: until(bool)],
    ids=["a process", "a server", "a wait"],
)
def test_a_way_out_is_found_through_the_code_between(code):
    assert leads_out(code)


def test_a_test_that_only_computes_is_pure(request):
    assert (parse_duration("1m"), request.node.get_closest_marker("pure").name) == (60, "pure")


@pytest.mark.parametrize(
    ("module", "call", "arguments"), [("socket", "socket", []), ("subprocess", "run", [[sys.executable, "-c", ""]])]
)
def test_a_pure_test_fails_at_a_way_out_that_no_name_showed(module, call, arguments):
    with pytest.raises(pytest.fail.Exception, match="taken for pure"):
        getattr(importlib.import_module(module), call)(*arguments)
