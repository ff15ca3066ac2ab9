"""The settings of `sizing`. Where the VPA's recommender has the same one, it has the same name."""

from typing import Annotated, Literal

from pydantic import Field

from ebbtide.common.errors import BadInput
from ebbtide.common.model import Quantity, checked_by
from ebbtide.common.settings import Seconds
from ebbtide.kube.objects import compact
from ebbtide.kube.settings import KubeletSettings
from ebbtide.recommender.amounts import Amounts, from_quantities
from ebbtide.recommender.tuning import Span, Tuning
from ebbtide.resources.sizing.view import VpaView
from ebbtide.runtime.settings import RuntimeSettings


def _check_address(text: str) -> None:
    if not text.startswith(("http://", "https://")) or "@" in text:
        raise BadInput("must be an http:// or https:// URL with no credentials in it")


Label = Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")]


class SizingSettings(Tuning, KubeletSettings, RuntimeSettings):
    recommender_name: str = "ebbtide"
    """Serve the VPAs that name this recommender. `default` also serves those that name none, and `*` serves all."""
    recommender_interval: Seconds = Field(default=60, gt=0)
    """How often usage is sampled. A pass starts with the resync that is nearest to that time."""
    ignored_vpa_object_namespaces: str | None = None
    """Namespaces whose VPAs and checkpoints are left alone, with commas."""
    update_worker_count: int = Field(default=10, ge=1, le=256)
    """VPAs whose checkpoint and status one invocation writes at once."""
    checkpoints_timeout: Seconds = Field(default=10, gt=0)
    """How long one invocation writes checkpoints before its pass goes on through a marker."""
    checkpoints_gc_interval: Seconds = Field(default=600, ge=0)
    """How long after its last write the checkpoint of a deleted VPA is collected."""
    container_recommendation_max_allowed_cpu: Quantity = None
    """The most CPU for a container whose policy sets no maximum."""
    container_recommendation_max_allowed_memory: Quantity = None
    """The most memory for a container whose policy sets no maximum."""
    cpu_integer_post_processor_enabled: bool = False
    """Round up to whole CPUs where a VPA has `vpa-post-processor.kubernetes.io/CONTAINER_integerCPU: "true"`."""
    storage: Literal["checkpoint", "prometheus"] = "checkpoint"
    """Where a VPA that is new to Ebbtide gets its history: from the VPA's own checkpoints, or from Prometheus."""
    prometheus_address: Annotated[str, checked_by(_check_address)] = "http://prometheus.monitoring.svc"
    """The URL of Prometheus."""
    prometheus_bearer_token_file: str | None = None
    """Send Prometheus the bearer token in this file."""
    prometheus_insecure: bool = False
    """Do not verify the certificate of Prometheus."""
    prometheus_query_timeout: Seconds = Field(default=10, gt=0)
    """How long to wait for an answer from Prometheus."""
    prometheus_cadvisor_job_name: str = "kubernetes-cadvisor"
    """The job that scrapes cAdvisor. If it is empty, any job counts."""
    history_length: Span = 8 * 86400
    """How far back Prometheus is asked."""
    history_resolution: Span = 3600
    """The time between two samples from Prometheus."""
    history_cpu_metric: Label = "container_cpu_usage_seconds_total"
    """The counter of CPU seconds."""
    history_memory_metric: Label = "container_memory_working_set_bytes"
    """The gauge of memory in use."""
    container_namespace_label: Label = "namespace"
    """The label of those two metrics that names the namespace."""
    container_pod_name_label: Label = "pod"
    """Their label that names the pod."""
    container_name_label: Label = "container"
    """Their label that names the container."""
    metric_for_pod_labels: str = 'up{job="kubernetes-pods"}'
    """The series that carry the labels of pods, by which a target's former pods are found."""
    pod_label_prefix: Label = "pod_label_"
    """What stands before a pod's labels in those series."""
    pod_namespace_label: Label = "kubernetes_namespace"
    """Their label that names the namespace."""
    pod_name_label: Label = "kubernetes_pod_name"
    """Their label that names the pod."""

    @property
    def max_allowed(self) -> Amounts:
        cpu, memory = self.container_recommendation_max_allowed_cpu, self.container_recommendation_max_allowed_memory
        return from_quantities(compact(cpu=cpu, memory=memory))

    def serves_vpa(self, vpa: VpaView) -> bool:
        is_named = self.recommender_name in (*vpa.recommenders, "*")
        return is_named and not vpa.is_deleting and not self.ignores_vpas_in(vpa.namespace)

    def ignores_vpas_in(self, namespace: str) -> bool:
        return namespace in (self.ignored_vpa_object_namespaces or "").replace(",", " ").split()
