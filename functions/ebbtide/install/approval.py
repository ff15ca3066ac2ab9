"""What lets people decide on plans: roles for an administrator to bind, and the rule that makes a decision genuine."""

from ebbtide.install.common import Manifests, named
from ebbtide.kube.kinds import ADMISSION_BINDING, ADMISSION_POLICY, CLUSTER_ROLE
from ebbtide.kube.rbac import WATCH, allow
from ebbtide.resources.kinds import STACK, STACK_PLAN

# Left out, these would make a second apply conflict with the first.
_DEFAULTS = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_ROLES = {
    "approver": [allow(STACK, *WATCH), allow(STACK_PLAN, *WATCH, "patch")],
    "previewer": [allow(STACK_PLAN, "create", "get", "delete")],
}


def roles() -> Manifests:
    return [(CLUSTER_ROLE, CLUSTER_ROLE.new({"name": named(role)}, rules=rules)) for role, rules in _ROLES.items()]


def policy() -> Manifests:
    """No object says who wrote it, so the API server must check the name that is given."""
    metadata = {"name": named("plan-decisions")}
    written = {"apiGroups": [STACK_PLAN.group], "apiVersions": ["*"], "resources": [STACK_PLAN.plural], "scope": "*"}
    decided = "oldObject != null && oldObject.?spec.?decision.hasValue()"
    validations = [
        {
            "expression": f"!({decided}) || object.?spec == oldObject.?spec",
            "message": "a decision cannot be changed; `ebbtide cancel` stops a run",
        },
        {
            "expression": f"({decided}) || !object.?spec.?decision.hasValue()"
            " || object.spec.?by.orValue('') == request.userInfo.username",
            "messageExpression": "'spec.by must be your user name, ' + request.userInfo.username",
        },
    ]
    matched = {"resourceRules": [written | {"operations": ["CREATE", "UPDATE"]}], **_DEFAULTS}
    bound = {"policyName": metadata["name"], "validationActions": ["Deny"]}
    return [
        (
            ADMISSION_POLICY,
            ADMISSION_POLICY.new(metadata, spec={"matchConstraints": matched, "validations": validations}),
        ),
        (ADMISSION_BINDING, ADMISSION_BINDING.new(metadata, spec=bound)),
    ]
