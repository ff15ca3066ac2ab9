"""Which changes the forwarder can skip."""

from functools import reduce

import pytest

from ebbtide.common.times import parse_duration
from ebbtide.hosts.forwarder import fingerprint
from ebbtide.kube.kinds import POD
from ebbtide.kube.view import View
from ebbtide.runtime.controller import Watch
from tests.support.builders import DELETING, condition, meta


def pod(version, ready=True, **metadata):
    return POD.new(meta("app", resourceVersion=version, **metadata), status={"conditions": [condition("Ready", ready)]})


def differ(relevant, *versions):
    return len({fingerprint(Watch(POD, View, relevant), each) for each in versions}) > 1


@pytest.mark.parametrize("relevant", [lambda view: view.status, lambda view: (view.condition("Ready"), view.labels)])
def test_only_the_relevant_part_a_deletion_and_a_replacement_count(relevant):
    assert not differ(relevant, pod("1"), pod("2", annotations={"a": "b"}))
    for later in (pod("2", ready=False), pod("2", **DELETING), pod("2", uid="another")):
        assert differ(relevant, pod("1"), later)


@pytest.mark.parametrize(
    "relevant",
    [lambda view: reduce(lambda inner, _: [inner], range(20_000)), lambda view: parse_duration(view.name)],
    ids=["too deep", "unreadable"],
)
def test_an_object_that_cannot_be_compared_counts_as_changed_with_every_version(relevant):
    assert (differ(relevant, pod("7"), pod("7")), differ(relevant, pod("7"), pod("8"))) == (False, True)
