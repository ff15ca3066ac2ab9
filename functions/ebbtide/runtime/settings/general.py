"""The settings of the hosts, and of the functions that have only a few."""

from typing import Annotated, Literal

from pydantic import Field

from ebbtide.api.kinds import check_namespace
from ebbtide.api.model import Quantity, checked_by
from ebbtide.runtime.settings.group import Group, Seconds


class General(Group):
    kubeconfig: str | None = None
    """The kubeconfig file. Otherwise KUBECONFIG, ~/.kube/config, or the pod's service account."""
    context: str | None = None
    """The kubeconfig context."""
    kube_api_qps: float = Field(default=100, ge=0)
    """Requests a second to the API server; 0 lifts the limit."""
    kube_api_burst: int = Field(default=200, ge=1)
    """Requests that may go at once before that rate applies."""
    kube_api_timeout: Seconds = Field(default=15, gt=0)
    """How long to wait for an answer from the API server."""

    eks_cluster: str | None = None
    """On Lambda: the name of an EKS cluster to sign in to, as the function's role."""
    eks_endpoint: str | None = None
    """On Lambda: that cluster's API endpoint."""
    eks_ca: str | None = None
    """On Lambda: that cluster's certificate authority, in base64."""
    kubeconfig_secret: str | None = None
    """On Lambda, for any other cluster: the name or ARN of a kubeconfig in Secrets Manager."""
    push_secret: str | None = None
    """On Lambda: the name or ARN of the secret in Secrets Manager that pushes must prove."""

    concerns: str = "all"
    """Which of stack, workspace, cleanup, sizing, scratch and defaults to run, with commas; or all, or none."""
    watch_namespace: Annotated[str, checked_by(check_namespace)] | None = None
    """Serve this namespace alone. Cleanup and scratch are then off."""

    queue: str | None = None
    """A sqlite://, postgresql://, sqs:// or SQS URL. Otherwise SQLite, in ebbtide/queue.db under XDG_STATE_HOME."""
    max_hops: int = Field(default=1000, ge=1)
    """Markers in a chain, with no pause of a minute between them, before the next becomes a dead letter."""
    visibility_timeout: Seconds = Field(default=60, gt=0)
    """How long a marker stays hidden from other pumps once one has taken it."""
    max_attempts: int = Field(default=8, ge=1)
    """Deliveries of a marker before it becomes a dead letter."""

    workers: int = Field(default=8, ge=1, le=256)
    """Events in progress at once, for each of the HTTP server, the forwarder and the pump."""
    sweep_interval: Seconds = Field(default=60, ge=0.1)
    """How often the sweep looks for due work. With an outside timer, give its period."""
    watch_timeout: Seconds = Field(default=60, ge=1)
    """How long one watch lasts, and so how soon a silent connection is noticed."""

    cleanup_pages: int = Field(default=100, ge=1)
    """Pages that one invocation of cleanup handles before it goes on through a marker."""
    cleanup_time: Seconds = Field(default=10, gt=0)
    """The time after which it does so in any case."""
    cleanup_lease: Seconds = Field(default=120, ge=1)
    """How long a cleanup sweep may give no sign of life before it is taken over."""

    default_cpu_request: Quantity = "100m"
    """The CPU request of a container that has none."""
    default_memory_request: Quantity = "64Mi"
    """The memory request of a container that has none."""
    workspace_max_cpu: Quantity = "1"
    """The most CPU that sizing asks for on behalf of a run, unless its Stack sets a cap."""
    workspace_max_memory: Quantity = "4Gi"
    """The same for memory."""
    workspace_image: str = "ebbtide-workspace:0.1.0"
    """The image of a Workspace that names none. It must hold the engine."""
    agent_image: str | None = None
    """The image from which an init container copies tini and the agent. Otherwise the workspace image."""
    max_runs: int = Field(default=0, ge=0)
    """Stacks that may run at once; 0 lifts the limit."""
    max_runs_per_namespace: int = Field(default=0, ge=0)
    """Stacks that may run at once in each namespace; 0 lifts the limit."""
    home_namespace: Annotated[str, checked_by(check_namespace)] = "ebbtide-system"
    """Where the record of running Stacks is kept, unless one namespace is served."""
    git_timeout: Seconds = Field(default=10, gt=0)
    """How long a git server may stay silent while a branch is looked up."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8080, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    allow_unauthenticated: bool = False
    """Listen beyond loopback although callers are not authenticated."""
    auth_token_file: str | None = None
    """Demand the bearer token in this file of those who send events or open the status page."""
    oidc_audience: str | None = None
    """Demand a ServiceAccount's token for this audience, such as Knative sends."""
    oidc_subjects: str | None = None
    """The accounts whose tokens count, with commas and wildcards: system:serviceaccount:NAMESPACE:NAME."""
    push_secret_file: str | None = None
    """Accept pushes from GitHub and GitLab at /push, if they prove a secret in this file, one on each line."""
    sink_token_file: str | None = None
    """Send the bearer token in this file to an HTTP sink."""
    tls_cert: str | None = None
    """A PEM certificate to serve HTTPS with, which the API server demands of a webhook."""
    tls_key: str | None = None
    """The PEM key of that certificate."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least important log lines to write."""
