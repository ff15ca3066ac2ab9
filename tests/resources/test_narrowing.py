"""A field with no value never widens a policy of either kind, whichever way kubectl sends it."""

import json

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.kube.errors import ApiError
from ebbtide.kube.merge import merge
from ebbtide.resources import narrowing
from ebbtide.resources.cleanup.schema import CleanupSpec
from ebbtide.resources.cleanup.view import CleanupPolicyView
from ebbtide.resources.kinds import CLEANUP_POLICY, SCRATCH_POLICY
from ebbtide.resources.scratch.schema import Policy
from tests.support.commands import kubectl
from tests.support.litter import Stepper, left, litter, policy

SIDES = pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
TARGET = {"apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["a"], "labelSelector": "a=b"}
JANITOR = {"includeNamespaces": ["a"], "includeResources": ["pods"]}


def targeting(**fields):
    return {"target": TARGET | fields, "when": {"olderThan": "1d"}}


@pytest.fixture
def apply(bare):
    """Gives the words with which the API server, or else the function, refuses a policy."""

    def apply(kind, spec, side):
        manifest = kind.new({"name": bare.namespace}, spec=spec)
        if said := kubectl(bare.site, "apply", side, "-f-", manifest=manifest):
            return said
        stored = bare.get(kind, bare.namespace)
        try:
            return Policy.of(stored).problem if kind == SCRATCH_POLICY else CleanupPolicyView(stored).read_spec() and ""
        except BadInput as error:
            return str(error)

    yield apply
    bare.kube.request("DELETE", SCRATCH_POLICY.path())


@SIDES
@pytest.mark.parametrize(
    ("kind", "spec", "field"),
    [
        (CLEANUP_POLICY, targeting(namespaces=None), "spec.target.namespaces"),
        (CLEANUP_POLICY, targeting(labelSelector=None), "spec.target.labelSelector"),
        (CLEANUP_POLICY, targeting(fieldSelector=None), "spec.target.fieldSelector"),
        (CLEANUP_POLICY, targeting(excludeNamespaces=None), "spec.target.excludeNamespaces"),
        (CLEANUP_POLICY, targeting(labelSelector={"matchLabels": {"a": "b", "c": None}}), "matchLabels.c"),
        (CLEANUP_POLICY, {"janitor": JANITOR | {"includeNamespaces": None}}, "spec.janitor.includeNamespaces"),
        (SCRATCH_POLICY, {"nodeSelector": None, "mode": "EvictPods"}, "spec.nodeSelector"),
        (SCRATCH_POLICY, {"nodeSelector": {"matchLabels": {"a": "b", "c": None}}}, "spec.nodeSelector.matchLabels.c"),
        (SCRATCH_POLICY, {}, "spec.nodeSelector"),
    ],
)
def test_a_new_policy_with_an_empty_field_is_refused(apply, side, kind, spec, field):
    assert f"{field}: " in apply(kind, spec, side)


@SIDES
def test_an_edit_cannot_empty_a_selector_but_can_say_everything_in_words(apply, side):
    def both(selector):
        cleanup = apply(CLEANUP_POLICY, targeting(labelSelector=selector, fieldSelector="metadata.name=a"), side)
        return cleanup, apply(SCRATCH_POLICY, {"nodeSelector": selector}, side)

    assert both({"matchLabels": {"a": "b"}}) == ("", "")
    assert all('has no value; give one, or write "*"' in said for said in both(None))
    assert both("*") == ("", "")


@pytest.mark.parametrize("each", narrowing.CLEANUP, ids=lambda each: ".".join((*each.part, each.field)))
def test_a_field_that_is_dropped_without_a_trace_is_missed_as_in_a_file(bare, each):
    """As kustomize drops it."""
    exclusions = {"excludeNamespaces": ["b"]}
    janitor = {"janitor": JANITOR | exclusions | {"excludeResources": ["pods"]}}
    (part,), drop = each.part, {each.field: None}
    selectors = {"fieldSelector": "metadata.name=a", "namespaceSelector": {"matchLabels": {"a": "b"}}}
    whole = janitor if part == "janitor" else targeting(**exclusions, **selectors)
    without = merge(whole, {part: dict.fromkeys(each.one_of) | drop})
    new = CLEANUP_POLICY.new({"name": bare.namespace}, spec=without)
    if each.one_of:
        with pytest.raises(ApiError, match=f"{each.field}: has no value"):
            bare.kube.create(CLEANUP_POLICY, new)
        with pytest.raises(BadInput, match=f"{each.field}: has no value"):
            narrowing.check_new(without, narrowing.CLEANUP)
    else:
        bare.kube.request("POST", CLEANUP_POLICY.path(), new, query={"dryRun": "All"})
        narrowing.check_new(without, narrowing.CLEANUP)
    bare.kube.create(CLEANUP_POLICY, new | {"spec": whole})
    with pytest.raises(ApiError, match=f"{each.field}: has no value"):
        bare.patch(CLEANUP_POLICY, bare.namespace, spec={part: drop})


def test_a_policy_deletes_nothing_while_kubectl_drops_a_field_and_goes_on_once_the_line_is_gone(bare, apply):
    spec, stepper = policy(bare)["spec"], Stepper(bare, bare.site.cluster.kubeconfig)
    for target, reason, names in (
        ({}, "Swept", []),
        ({"fieldSelector": None}, "SpecInvalid", ["o00"]),
        ({}, "Swept", []),
    ):
        if not left(bare):
            litter(bare, 1)
        apply(CLEANUP_POLICY, spec | {"target": spec["target"] | target}, "--server-side=false")
        stepper.tick()
        stepper.finish()
        assert (stepper.condition("Ready").reason, left(bare)) == (reason, names)


@pytest.mark.parametrize(
    ("applied", "written"),
    [
        ({"spec": {"a": {"b": 1, "c": None}, "d": None}}, {"a": {"b": 1, "c": None}, "d": None}),
        ({"spec": {"a": {"b": None}}}, {"a": {"b": 1}}),  # It has since been given a value in another way.
        ({"spec": {"a": [None], "gone": {"e": None}}}, {"a": {"b": 1}}),
        ([], {"a": {"b": 1}}),
        ("{", {"a": {"b": 1}}),
        pytest.param("[" * 100_000, {"a": {"b": 1}}, id="deep"),
    ],
)
def test_only_the_nulls_that_were_dropped_are_put_back(applied, written):
    record = {narrowing.LAST_APPLIED: applied if isinstance(applied, str) else json.dumps(applied)}
    assert narrowing.written_spec({"metadata": {"annotations": record}, "spec": {"a": {"b": 1}}}) == written


@pytest.mark.parametrize("selector", [{"labelSelector": " "}, {"fieldSelector": ","}])
def test_text_with_no_term_in_it_is_empty(selector):
    with pytest.raises(BadInput, match="Selector: is empty"):
        CleanupSpec.read(targeting(**selector), "spec")
