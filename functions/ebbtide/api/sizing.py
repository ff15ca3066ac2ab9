"""The kinds that the recommender reads and writes."""

from ebbtide.api import names
from ebbtide.api.kinds import DAEMON_SET, STATEFUL_SET, Kind
from ebbtide.api.model import Model

VPA = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", optional=True)
VPA_CHECKPOINT = Kind(
    "autoscaling.k8s.io/v1", "VerticalPodAutoscalerCheckpoint", "verticalpodautoscalercheckpoints", optional=True
)
POD_METRICS = Kind("metrics.k8s.io/v1beta1", "PodMetrics", "pods", optional=True)
#: One for each VPA, of the same name, so that one conditional write covers all its containers.
CHECKPOINT = Kind("ebbtide.dev/v1alpha1", "SizingCheckpoint", "sizingcheckpoints", optional=True)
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
