"""Specs and annotations, all the way through `decide`: a fault in one ends as a status, never as an exception."""

import json

from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.common.errors import BadInput
from ebbtide.controllers.scratch.nodes.usage import allocatable
from ebbtide.controllers.scratch.nodes.view import NodeView
from ebbtide.controllers.stack.decide import decide as decide_stack
from ebbtide.controllers.stack.sources import revisions
from ebbtide.controllers.workspace.decide import decide as decide_workspace
from ebbtide.controllers.workspace.observed import Observed
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube.merge import merge
from ebbtide.resources import names
from ebbtide.resources.scratch.schema import Policy
from ebbtide.resources.stack.view import StackView
from ebbtide.resources.update.schema import problem_with
from ebbtide.resources.workspace.schema import check_spec
from ebbtide.resources.workspace.view import WorkspaceView
from tests.controllers.scratch.builders import MI, node
from tests.controllers.stack.builders import observing
from tests.fuzz.mutation import accepted, edited, is_json, mutated
from tests.support.builders import NOW, OLD, REPO, body_of, holding, ran, stack, steps, update, workspace

SECRET = {"type": "Secret", "secret": {"name": "s", "key": "k"}}
MAIN = {
    "name": "pulumi",
    "env": [{"name": "PULUMI_BACKEND_URL", "value": "file:///state"}],
    "resources": {"requests": {"memory": "1Gi"}, "limits": {"ephemeral-storage": "1Gi"}},
    "volumeMounts": [{"name": "state", "mountPath": "/state"}],
    "securityContext": {"runAsUser": 1000},
}
VOLUMES = [{"name": "state", "nfs": {"path": "/"}}, {"name": "share", "emptyDir": {"sizeLimit": "1Gi"}}]
WORKSPACE_SPEC = {
    "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
    "envFrom": [{"configMapRef": {"name": "c"}}],
    "resources": {"requests": {"cpu": "100m"}, "limits": {"memory": "2Gi"}},
    "stacks": [{"name": "dev", "config": [{"key": "k", "value": 1}]}],
    "podTemplate": {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [MAIN], "initContainers": [{"name": "first"}], "volumes": VOLUMES},
    },
}
GIT = {"stack": "dev", "projectRepo": REPO, "branch": "main"}
STACK_SPECS = [
    GIT | {"workspaceTemplate": {"metadata": {"annotations": {"a": "b"}}, "spec": WORKSPACE_SPEC}},
    GIT | {"config": {"k": 1}, "secretsRef": {"s": SECRET}, "envRefs": {"A": SECRET}, "secrets": {"t": "u"}},
    GIT | {"gitAuth": {"accessToken": SECRET}, "repoDir": "a/b", "backend": "file:///state", "envs": ["e"]},
    GIT | {"updateTemplate": {"metadata": {"labels": {"a": "b"}}, "spec": {"ttlAfterCompleted": "1h", "type": "up"}}},
    GIT | {"continueResyncOnCommitMatch": True, "resyncFrequencySeconds": 60, "retryMaxBackoffDurationSeconds": 5},
]
ANNOTATIONS = {
    names.RETAIN_FOR: "1h",
    names.SUSPEND: "false",
    names.ENGINE: "tofu",
    names.DEADLINE: "30m",
    names.DRIFT_CHECK: "1d",
    names.POLL_EVERY: "5m",
    names.SIZING_MAX: "cpu=2",
    names.SCRATCH_SIZE: "1Gi",
    names.RUN_REQUESTS: "cpu=1,memory=1Gi",
    names.POD_SIZE: "cpu=1,memory=1Gi",
    names.ASSIGNMENT: "app-1/uid-pod",
}
SCRATCH = {"reserve": "1Mi", "threshold": "10%", "interval": "1m", "nodeSelector": {"matchLabels": {"a": "b"}}}
SETTINGS = AllSettings()

annotations = st.sampled_from(list(ANNOTATIONS)).flatmap(
    lambda key: st.fixed_dictionaries({key: edited([ANNOTATIONS[key]])})
)
statuses = st.sampled_from([{}, ran(), ran("failed")])


def check_stack(stored):
    observed = observing(stored)
    plan = decide_stack(observed)
    assert is_json([write.body for write in plan.writes])
    if isinstance(observed.desired, BadInput):
        assert holding(body_of(plan, "status Stack"))["Stalled"] == "SpecInvalid"
        assert not {"apply Workspace", "create Update"} & set(steps(plan))


@given(mutated(STACK_SPECS), statuses)
@example(GIT | {"updateTemplate": {"metadata": {"name": "mine"}}}, {})
def test_any_spec_of_a_stack_is_acted_on_or_stalls_it(spec, status):
    check_stack(stack(status=status) | {"spec": spec})


@given(annotations, statuses)
def test_any_annotation_of_a_stack_is_acted_on_or_stalls_it(notes, status):
    check_stack(stack(status=status, annotations=notes))


@given(mutated([WORKSPACE_SPEC]), st.just({names.SCRATCH_SIZE: "1Gi"}) | annotations)
def test_any_workspace_gets_a_plan_and_only_a_valid_one_a_pod(spec, notes):
    plan = decide_workspace(Observed(NOW, WorkspaceView(workspace(spec, annotations=notes)), can_resize=True), SETTINGS)
    assert is_json([write.body for write in plan.writes])
    assert accepted(check_spec, spec, "spec") or "apply StatefulSet" not in steps(plan)


@given(mutated([update(spec={"ttlAfterCompleted": "1h", "target": ["a"], "parallel": 2})["spec"]]))
def test_the_problem_with_an_update_names_its_field(spec):
    assert (problem_with(update() | {"spec": spec}) or "spec.").startswith("spec.")


@given(mutated([WORKSPACE_SPEC["podTemplate"]]))
def test_a_template_is_refused_or_changes_nothing_the_second_time(patch):
    if (once := accepted(merge, WORKSPACE_SPEC["podTemplate"], patch)) is not None:
        assert merge(once, patch) == once


@given(mutated([SCRATCH]))
def test_any_scratch_policy_leaves_a_node_no_more_than_it_has(spec):
    policy = Policy.of({"metadata": {"name": "p"}, "spec": spec})
    assert 0 <= allocatable(NodeView(node()), policy) <= 900 * MI
    assert not policy.problem or policy.spec.oversized == "Warn"


@given(mutated([json.loads(revisions.annotation(StackView(stack()), OLD))]))
def test_a_stored_revision_is_a_whole_commit_or_nothing(note):
    revision = revisions.stored(StackView(stack(annotations={names.REVISION: json.dumps(note)})))
    assert revision is None or len(bytes.fromhex(revision)) == 20
