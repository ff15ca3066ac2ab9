"""The kinds that the recommender reads and writes."""

from ebbtide.common.model import Model
from ebbtide.kube.kinds import DAEMON_SET, STATEFUL_SET, Kind
from ebbtide.resources import names

#: On a checkpoint: when the round that last wrote it began, in seconds since 1970.
ROUND = f"{names.PREFIX}round"
#: On a checkpoint: whose history it holds, as the target's name and a digest of its selector.
TARGET = f"{names.PREFIX}target"

#: Targets whose selector is read from the object. Any other must have a `scale` subresource.
CONTROLLERS = (
    Kind("apps/v1", "Deployment", "deployments"),
    DAEMON_SET,
    Kind("apps/v1", "ReplicaSet", "replicasets"),
    STATEFUL_SET,
    Kind("batch/v1", "Job", "jobs"),
    Kind("batch/v1", "CronJob", "cronjobs"),
    Kind("v1", "ReplicationController", "replicationcontrollers"),
)


class CheckpointSpec(Model):
    histories: str
    """JSON text: for each container's name, its usage history, which states its own version."""
