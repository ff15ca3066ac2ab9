"""Whether a Stack's deletion was its CRD's doing."""

import pytest

from ebbtide.common.times import format_time
from ebbtide.controllers.stack import uninstall
from ebbtide.kube.kinds import CRD
from ebbtide.kube.view import View
from ebbtide.resources.stack.view import StackView
from tests.support.builders import DELETING, NOW, stack


def definition(made_at, **metadata):
    return {"metadata": {"creationTimestamp": format_time(made_at)} | metadata}


@pytest.mark.parametrize(
    ("found", "took"),
    [
        (definition(NOW - 1), False),
        (definition(NOW), False),
        (definition(NOW - 1, **DELETING), True),
        (definition(NOW + 1), True),
        (None, True),
    ],
)
def test_a_crd_took_its_stack_if_it_is_going_gone_or_newer_than_the_deletion(found, took):
    assert uninstall.took(found and View(found, CRD), StackView(stack(**DELETING))) is took
