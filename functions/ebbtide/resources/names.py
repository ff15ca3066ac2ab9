"""Labels, annotations and the predictable names of children. All of them are public interface."""

from ebbtide.kube.objects import digest

PREFIX = "ebbtide.dev/"

# Set by users. The comments on these and the next are the text of docs/reference/annotations.md.
#: Annotation on a Stack: a new value causes a run. `ebbtide reconcile` sets it.
RECONCILE_REQUEST = "pulumi.com/reconciliation-request"
#: Annotation on a Stack: reclaim the workspace this long after a successful run, whatever the policy says.
RETAIN_FOR = "ebbtide.dev/retain-for"
#: Annotation on a Stack: `"true"` starts no run and reclaims nothing. A run in progress finishes.
SUSPEND = "ebbtide.dev/suspend"
#: Annotation on a Stack, Workspace or Update: `pulumi` or `tofu`, where the project's files should not decide.
ENGINE = "ebbtide.dev/engine"
#: Annotation on a Stack, Workspace or Update: interrupt a run after this long, and kill it 2 minutes later.
DEADLINE = "ebbtide.dev/deadline"
#: Annotation on a Stack: how often to check whether the real resources have drifted.
DRIFT_CHECK = "ebbtide.dev/drift-check"
#: Annotation on a Stack: `auto` sizes its workspace from earlier runs, `recommend` only reports, `off` is off.
SIZING = "ebbtide.dev/sizing"
#: Annotation on a Stack: the most that sizing asks for, such as `cpu=2,memory=8Gi`.
SIZING_MAX = "ebbtide.dev/sizing-max"
#: Annotation on a Stack: how often its source is polled, in place of `resyncFrequencySeconds`.
POLL_EVERY = "ebbtide.dev/poll-every"
#: Annotation on a Stack or Update: the ids of findings that a run may pass, with commas. `ebbtide accept` sets it.
ACCEPT = "ebbtide.dev/accept"
#: Annotation on a Stack or Namespace: which plans wait for approval: `never`, `destructive` or `always`.
APPROVAL = "ebbtide.dev/approval"
#: Annotation on a Stack: how long a plan may wait before a new one takes its place. The default is `24h`.
PLAN_TTL = "ebbtide.dev/plan-ttl"
#: Annotation on a Stack or Workspace: stops a Stack's run, and is then removed. On a Workspace, it names the Update.
CANCEL = "ebbtide.dev/cancel"
#: Annotation on a Stack or Workspace: globs, with commas, for more files whose change runs the Stack.
PATHS = "ebbtide.dev/paths"
#: Annotation on a Stack or Workspace: OpenTofu's variable files, with commas, from the project's folder.
VAR_FILES = "ebbtide.dev/var-files"
#: Annotation on a Stack or Workspace: files and `KEY=VALUE` pairs, with commas, for OpenTofu's `-backend-config`.
BACKEND_CONFIG = "ebbtide.dev/backend-config"
#: Annotation on a Stack or Workspace: a PersistentVolumeClaim in which OpenTofu keeps the providers that it fetches.
PROVIDER_CACHE = "ebbtide.dev/provider-cache"
#: Annotation on a Secret or ConfigMap: with `"true"`, its changes start no run and void no plan.
IGNORE_CHANGES = "ebbtide.dev/ignore-changes"
#: Label on a Stack or Namespace: the `--shard` that looks after it. That of a Stack goes first.
SHARD = "ebbtide.dev/shard"
#: Label on a Namespace: with `enabled`, the webhook gives its pods default requests.
DEFAULTS_OPT_IN = "ebbtide.dev/defaults"
#: Label on a Namespace: with `enabled`, the webhook counts its pods' emptyDirs.
SCRATCH_OPT_IN = "ebbtide.dev/scratch"
#: Annotation on a Stack or Workspace: the size of the workspace's scratch volume.
SCRATCH_SIZE = "ebbtide.dev/scratch-size"
#: Annotation on any object: with any value but `false`, cleanup does not delete it and scratch does not evict it.
KEEP = "ebbtide.dev/keep"
#: Annotation on any object: cleanup does not delete it before this time. `ebbtide gc restore` sets it.
KEEP_UNTIL = "ebbtide.dev/keep-until"
#: Label on a ClusterRole: with `"true"`, cleanup gets its rights.
CLEANUP_RIGHTS = "ebbtide.dev/aggregate-to-cleanup"

# Set by the functions.
#: Finalizer on a Stack and its Updates: holds the Stack for its run or destroy, and an Update for its result.
STACK_FINALIZER = "finalizer.stack.pulumi.com"
#: Finalizer on a Workspace and its agent's rights: holds them until the run has ended.
RUN_FINALIZER = "ebbtide.dev/run"
#: Label on a Workspace or Update: the Stack that made it.
STACK_LABEL = "pulumi.com/stack-name"
#: Label on a Workspace's children: that Workspace.
WORKSPACE_LABEL = "auto.pulumi.com/workspace-name"
#: Label on an Update: the Workspace in which it is to run.
PENDING_ON = "ebbtide.dev/pending-on"
#: Label on a Workspace: it may be reclaimed.
RECLAIMABLE = "ebbtide.dev/reclaimable"
#: Annotation on a child: a digest of what was last applied, so that it is not applied again.
APPLIED = "ebbtide.dev/applied"
#: Annotation on a Workspace: the Update that its agent is to run, and the UID of the pod.
ASSIGNMENT = "ebbtide.dev/assignment"
#: Annotation on a Workspace: the UID of a pod that has the only copy of some state.
STATE_ON_POD = "ebbtide.dev/state-on-pod"
#: Annotation on an Update: its Stack has had resources, so an empty state is a lost one.
EXPECTS_STATE = "ebbtide.dev/expects-state"
#: Finalizer on the Secrets of a state: holds them, and so their namespace, while the state tracks resources.
STATE_FINALIZER = "ebbtide.dev/state-tracks-resources"
#: Annotation on a state Secret or a state record: the run that may write it.
HOLDER = "ebbtide.dev/holder"
#: Annotation on a state Secret: the state has moved to another backend, and this is an old copy.
MOVED = "ebbtide.dev/moved"
#: Annotation on a state record: an Update that was deleted, and whose run is over.
ENDED = "ebbtide.dev/ended"
#: Annotation on a state record: a run may have made resources that the state lacks, so the record outlives its Stack.
UNTRACKED = "ebbtide.dev/untracked"
#: Label on a Stack: a key for the state that it has claimed, by which another Stack finds that out.
STATE_CLAIM = "ebbtide.dev/state"
#: Annotation on an Update: the key of the state that its Stack has claimed.
CLAIMED_STATE = "ebbtide.dev/claimed-state"
#: Annotation on an Update: the other Stack that has claimed the state which this run found.
STATE_OWNER = "ebbtide.dev/state-owner"
#: Annotation on a Stack's Update: the UID and generation of the only Workspace that it may run in.
PINNED_TO = "ebbtide.dev/pinned-to"
#: Annotation on a Stack's Update: why it runs.
CAUSE = "ebbtide.dev/cause"
#: Annotation on an Update of type `preview`: the type of run that it plans, into the StackPlan of its name.
PLANS = "ebbtide.dev/plans"
#: Annotation on a Stack's Update: the Update whose plan it applies.
APPLIES = "ebbtide.dev/applies"
#: Annotation on a Stack's Update: who approved that plan.
APPROVED_BY = "ebbtide.dev/approved-by"
#: Annotation on a Workspace: the Stack whose state it reads, to preview another revision.
STATE_OF = "ebbtide.dev/state-of"
#: Annotation on a Workspace: the Stack's fields that OpenTofu must refuse.
PULUMI_ONLY = "ebbtide.dev/pulumi-only"
#: Annotation on an Update: with `"true"`, it fails if a refresh finds changes. You may set it too.
EXPECTS_NO_REFRESH_CHANGES = "ebbtide.dev/expects-no-refresh-changes"
#: Label on a Stack: a key for its source, by which one poll finds all Stacks that follow it.
SOURCE = "ebbtide.dev/source"
#: Annotation on a Stack: the commit that its branch was last seen at.
REVISION = "ebbtide.dev/revision"
#: Annotation on a Stack: the history of what its runs used, for sizing.
USAGE = "ebbtide.dev/usage"
#: Annotation on a Workspace: the requests that sizing wants for a run.
RUN_REQUESTS = "ebbtide.dev/run-requests"
#: Annotation on a Workspace: the requests with which its pod is made.
POD_SIZE = "ebbtide.dev/pod-size"
#: Label on a Stack: its place in the line under a cap on runs.
SLOT_REQUEST = "ebbtide.dev/ticket"
#: Label on a Stack: the prerequisite that it is waiting for.
WAITS_FOR = "ebbtide.dev/waits-for"
#: Label on a Stack: with a Stack's name after the slash, that it comes after that one.
AFTER = "after.ebbtide.dev/"
#: Annotation on the Secrets and ConfigMaps of outputs: their names, and which are JSON or sensitive.
OUTPUTS = "ebbtide.dev/outputs"
#: Annotation on a workspace's pod: stands for the values that it mounts, so that new ones get a new pod.
MOUNTED = "ebbtide.dev/mounted"
#: Annotation on a Workspace: the requests that the webhook added, as opposed to yours.
DEFAULTED = "ebbtide.dev/defaulted"
#: Annotation on a Deletion: what was deleted, when, by whom and why.
DELETION = "ebbtide.dev/deletion"
#: Label on a Deletion: a key for its policy, by which the budget is counted.
POLICY = "ebbtide.dev/policy"
#: Label on a Deletion: when it goes, in seconds since 1970.
EXPIRES = "ebbtide.dev/expires"
#: Annotation on an object that `ebbtide gc restore` made: the UID of the one that was deleted.
RESTORED_FROM = "ebbtide.dev/restored-from"
#: Scheduling gate on a restored pod that had ended: keeps it from running again.
FINISHED_GATE = "ebbtide.dev/finished"
#: Annotation on the Secrets of states, plans, records and logs, and the slot table: the version of their format.
FORMAT = "ebbtide.dev/format"
#: Annotation on a workspace's pod: a digest of its template.
REVISION_HASH = "auto.pulumi.com/revision-hash"
#: Annotation on a Secret of outputs: which of them are secret.
SECRET_OUTPUTS = "pulumi.com/secrets"
#: Label on what `ebbtide install` applies: it leaves alone a CRD or Namespace without this.
MANAGED_BY = "app.kubernetes.io/managed-by"

#: The annotations of a Stack that its Workspace gets too.
PASSED_TO_WORKSPACE = (ENGINE, DEADLINE, SCRATCH_SIZE, PATHS, VAR_FILES, BACKEND_CONFIG, PROVIDER_CACHE)
SLOT_TABLE = "ebbtide-run-slots"
COPIES_KEY = "ebbtide-cleanup-key"
WEBHOOK_CERTIFICATES = "ebbtide-webhook-certificates"
STATE_PREFIX = "tfstate-default-"
WORK_VOLUME = "share"
MAIN_CONTAINER = "pulumi"
OUTPUTS_SUFFIX = "-outputs"
PROVIDERS_VOLUME = "providers"
CHILD_SUFFIX = "-workspace"
POD_SUFFIX = "-workspace-0"
# A StatefulSet's name must fit a label together with its revision hash.
MAX_WORKSPACE_NAME = 42
MAX_LABEL = 63


def state_secret(workspace: str, stack: str) -> str:
    """Follows OpenTofu's `kubernetes` backend, which can therefore open the state without us."""
    return STATE_PREFIX + state_suffix(workspace, stack)


def state_suffix(workspace: str, stack: str) -> str:
    return f"{workspace}-{digest(stack, length=8)}"


def state_history(state: str) -> str:
    return f"{state}.history"


def state_parts(state: str, token: str, count: int) -> list[str]:
    return [f"{state}.{token}.{number}" for number in range(count)]


def state_record(workspace: str) -> str:
    return f"{workspace}-state-record"


def inline_secrets(stack: str) -> str:
    return f"{stack}-stack-secrets"


def inputs_secret(stack: str) -> str:
    return f"{stack}-stack-inputs"


def digest_key(stack: str) -> str:
    return f"{stack}-stack-key"


def outputs_secret(update: str) -> str:
    return f"{update}-stack-outputs"


def plan_secret(update: str) -> str:
    return f"{update}-saved-plan"


def log_secret(update: str) -> str:
    return f"{update}-log"
