"""The settings of every controller, and of the hosts that run them."""

from typing import Annotated

from pydantic import Field

from ebbtide.common.errors import BadInput
from ebbtide.common.model import checked_by
from ebbtide.common.settings import Seconds
from ebbtide.kube.kinds import check_namespace, is_namespace
from ebbtide.kube.settings import ClusterSettings

DEFAULT_SHARD = "default"


def _check_shard(name: str) -> None:
    if not is_namespace(name):
        raise BadInput("must be at most 63 lower-case letters, digits and hyphens")


class RuntimeSettings(ClusterSettings):
    """A controller's own settings extend these."""

    watch_namespace: Annotated[str, checked_by(check_namespace)] | None = None
    """Serve this namespace alone. Cleanup and scratch are then off."""
    home_namespace: Annotated[str, checked_by(check_namespace)] = "ebbtide-system"
    """Where Ebbtide is installed. It has the slot table, and the key to cleanup's copies."""
    shard: Annotated[str, checked_by(_check_shard)] | None = None
    """Serve only what has this value in the label ebbtide.dev/shard. The shard default also has all without one."""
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
    """How often the resync looks for due work. With an outside timer, give its period."""


class HostSettings(RuntimeSettings):
    """For a process that stays up."""

    concerns: str = "all"
    """The controllers to run, by name and with commas; or all, or none."""
    watch_timeout: Seconds = Field(default=60, ge=1)
    """How long one watch lasts, and so how soon a silent connection is noticed."""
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
    webhook_service: Annotated[str, checked_by(check_namespace)] | None = None
    """Serve the webhooks with certificates that renew themselves, for this Service in the home namespace."""
    tls_cert: str | None = None
    """A PEM certificate to serve HTTPS with, which the API server demands of a webhook."""
    tls_key: str | None = None
    """The PEM key of that certificate."""
