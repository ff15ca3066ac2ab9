"""Labels, annotations and the predictable names of children. All of them are public interface."""

from ebbtide.api.objects import digest

PREFIX = "ebbtide.dev/"

# Set by users.
RECONCILE_REQUEST = "pulumi.com/reconciliation-request"
RETAIN_FOR = "ebbtide.dev/retain-for"
SUSPEND = "ebbtide.dev/suspend"
ENGINE = "ebbtide.dev/engine"
DEADLINE = "ebbtide.dev/deadline"
DRIFT_CHECK = "ebbtide.dev/drift-check"
SIZING = "ebbtide.dev/sizing"
SIZING_MAX = "ebbtide.dev/sizing-max"
POLL_EVERY = "ebbtide.dev/poll-every"
DEFAULTS_OPT_IN = "ebbtide.dev/defaults"
SCRATCH_OPT_IN = "ebbtide.dev/scratch"
SCRATCH_SIZE = "ebbtide.dev/scratch-size"
KEEP = "ebbtide.dev/keep"
CLEANUP_RIGHTS = "ebbtide.dev/aggregate-to-cleanup"

# Set by the functions.
STACK_FINALIZER = "finalizer.stack.pulumi.com"
RUN_FINALIZER = "ebbtide.dev/run"
STACK_LABEL = "pulumi.com/stack-name"
WORKSPACE_LABEL = "auto.pulumi.com/workspace-name"
PENDING_ON = "ebbtide.dev/pending-on"
RECLAIMABLE = "ebbtide.dev/reclaimable"
APPLIED = "ebbtide.dev/applied"
ASSIGNMENT = "ebbtide.dev/assignment"
STATE_ON_POD = "ebbtide.dev/state-on-pod"
EXPECTS_STATE = "ebbtide.dev/expects-state"
PINNED_TO = "ebbtide.dev/pinned-to"
PULUMI_ONLY = "ebbtide.dev/pulumi-only"
EXPECTS_NO_REFRESH_CHANGES = "ebbtide.dev/expects-no-refresh-changes"
SOURCE = "ebbtide.dev/source"
REVISION = "ebbtide.dev/revision"
USAGE = "ebbtide.dev/usage"
RUN_REQUESTS = "ebbtide.dev/run-requests"
POD_SIZE = "ebbtide.dev/pod-size"
TICKET = "ebbtide.dev/ticket"
WAITS_FOR = "ebbtide.dev/waits-for"
DEFAULTED = "ebbtide.dev/defaulted"
FORMAT = "ebbtide.dev/format"
REVISION_HASH = "auto.pulumi.com/revision-hash"
SECRET_OUTPUTS = "pulumi.com/secrets"
MANAGED_BY = "app.kubernetes.io/managed-by"

#: The annotations of a Stack that its Workspace gets too.
PASSED_TO_WORKSPACE = (ENGINE, DEADLINE, SCRATCH_SIZE)
LEDGER = "ebbtide-run-slots"
MAIN_CONTAINER = "pulumi"
CHILD_SUFFIX = "-workspace"
POD_SUFFIX = "-workspace-0"
# A StatefulSet's name must fit a label together with its revision hash.
MAX_WORKSPACE_NAME = 42
MAX_LABEL = 63


def state_secret(workspace: str, stack: str) -> str:
    """Follows OpenTofu's `kubernetes` backend, which can therefore open the state without us."""
    return f"tfstate-default-{state_suffix(workspace, stack)}"


def state_suffix(workspace: str, stack: str) -> str:
    return f"{workspace}-{digest(stack, length=8)}"


def inline_secrets(stack: str) -> str:
    return f"{stack}-stack-secrets"


def outputs_secret(update: str) -> str:
    return f"{update}-stack-outputs"


def log_secret(update: str) -> str:
    return f"{update}-log"


def stack_of_update(update: str) -> str:
    return update.rpartition("-")[0]
