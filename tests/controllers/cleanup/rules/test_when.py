"""The guards and the conditions of `when`, on single objects."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbtide.controllers.cleanup.objects.observed import Member
from ebbtide.controllers.cleanup.objects.uses import Uses
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.controllers.cleanup.rules.when import when_rule
from ebbtide.kube.kinds import CONFIG_MAP, POD
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.kinds import STACK
from tests.controllers.cleanup.builders import NOW, thing

TARGET = {"apiVersion": "v1", "kind": "ConfigMap"}
ORPHAN = {"orphanOf": {"apiVersion": "v1", "kind": "Pod", "byName": True}}


def owned_by(*owners):
    return thing(ownerReferences=[kind.owner_reference(thing(name)) for kind, name in owners])


def reason_for(when, obj, newest=()):
    spec = CleanupSpec.read({"target": TARGET, "when": when}, "spec")
    lookups = SimpleNamespace(
        owner_lives=lambda kind, where, name, **_: name == "alive", newest=lambda *_: newest, uses=lambda _: Uses()
    )
    return (
        when_rule(spec.target, spec.when, CONFIG_MAP, POD, 500).decide(ObjectView(obj, CONFIG_MAP), NOW, lookups).reason
    )


@pytest.mark.parametrize(
    ("when", "obj", "reason"),
    [
        (ORPHAN, thing(), "Matched"),
        (ORPHAN, thing("alive"), "OwnerExists"),
        ({"orphanOf": {"apiVersion": "v1", "kind": "Pod"}}, thing(), "NoOwner"),
        (ORPHAN, thing("kube-root-ca.crt"), "InUse"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep-until": "2030-01-10T00:00:01Z"}), "KeepAnnotation"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep-until": "next week"}), "KeepAnnotation"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep-until": "2030-01-09T23:59:59Z"}), "Matched"),
        ({"unreferenced": True}, thing(), "Matched"),
        ({"unreferenced": True}, owned_by((STACK, "app")), "InUse"),
        ({"unreferenced": True}, thing(labels={"owner": "helm"}), "InUse"),
        (ORPHAN, owned_by((POD, "alive")), "OwnerExists"),
        (ORPHAN, owned_by((POD, "gone"), (POD, "alive")), "OwnerExists"),
        (ORPHAN, owned_by((POD, "gone"), (STACK, "other")), "OtherOwner"),
        (ORPHAN | {"olderThan": "1w"}, thing(), "TooYoung"),
        (ORPHAN | {"expression": "data"}, thing(), "ExpressionFalse"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep": ""}), "KeepAnnotation"),
        (ORPHAN, thing(annotations={"ebbtide.dev/keep": "False"}), "Matched"),
        (ORPHAN, thing(deletionTimestamp="2030-01-09T00:00:00Z"), "Terminating"),
        (ORPHAN, thing(namespace="kube-public"), "SystemNamespace"),
        (ORPHAN, thing(resourceVersion=None), "NoIdentity"),
        (ORPHAN, thing(creationTimestamp=None), "NoIdentity"),
        (ORPHAN, thing(uid=None), "NoIdentity"),
        ({"olderThan": "4d23h"}, thing(), "Matched"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing(), "AgeUnknown"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-09T03:00:00+02:00"}, "TooYoung"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-09T01:00:00+02:00"}, "Matched"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": "2030-01-01"}, "ExpressionError"),
        ({"olderThan": "1d", "ageFrom": "at"}, thing() | {"at": 0}, "ExpressionError"),
        ({"expression": "n > `1`"}, thing() | {"n": "2"}, "ExpressionError"),
        ({"keepLast": {"count": 1}}, thing(), "NoGroup"),
    ],
)
def test_all_conditions_must_hold_and_doubt_keeps(when, obj, reason):
    assert reason_for(when, obj) == reason


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8), st.integers(1, 4))
def test_keep_last_leaves_exactly_the_newest(ages, count):
    group = [thing(f"o{number}", days, labels={"app": "a"}) for number, days in enumerate(ages)]
    newest = sorted(Member.of(ObjectView(obj, CONFIG_MAP)) for obj in group)[-count:]
    kept = [reason_for({"keepLast": {"count": count, "byLabel": "app"}}, obj, newest) != "Matched" for obj in group]
    assert sorted(age for age, stays in zip(ages, kept, strict=True) if stays) == sorted(ages)[:count]
