from dataclasses import fields
from typing import Annotated, Literal

from pydantic import Field

from ebbtide.api.errors import BadInput
from ebbtide.api.histograms.amounts import Amounts, from_quantities
from ebbtide.api.histograms.tuning import Tuning
from ebbtide.api.model import Quantity, checked_by
from ebbtide.api.objects import compact
from ebbtide.runtime.settings.group import Group, Seconds


def _check_address(text: str) -> None:
    if not text.startswith(("http://", "https://")) or "@" in text:
        raise BadInput("must be an http:// or https:// URL with no credentials in it")


Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(ge=0, le=1e14)]
Span = Annotated[Seconds, Field(ge=1)]
Label = Annotated[str, Field(pattern=r"^[a-zA-Z_][a-zA-Z0-9_]*$")]


class Sizing(Group):
    """The settings of the `sizing` function. Where the VPA's recommender has the same one, it has the same name."""

    recommender_name: str = "ebbtide"
    """Serve the VPAs that name this recommender. `default` also serves those that name none, and `*` serves all."""
    recommender_interval: Seconds = Field(default=60, gt=0)
    """How often usage is sampled. A round starts with the sweep that is nearest to that time."""
    ignored_vpa_object_namespaces: str | None = None
    """Namespaces whose VPAs and checkpoints are left alone, with commas."""
    update_worker_count: int = Field(default=10, ge=1, le=256)
    """VPAs whose checkpoint and status one invocation writes at once."""
    checkpoints_timeout: Seconds = Field(default=10, gt=0)
    """How long one invocation writes checkpoints before its round goes on through a marker."""
    checkpoints_gc_interval: Seconds = Field(default=600, ge=0)
    """How long after its last write the checkpoint of a deleted VPA is collected."""

    target_cpu_percentile: Share = Tuning.target_cpu_percentile
    """The percentile of CPU use behind the target."""
    target_memory_percentile: Share = Tuning.target_memory_percentile
    """The percentile of memory peaks behind the target."""
    recommendation_lower_bound_cpu_percentile: Share = Tuning.recommendation_lower_bound_cpu_percentile
    """The percentile of CPU use behind the lower bound."""
    recommendation_lower_bound_memory_percentile: Share = Tuning.recommendation_lower_bound_memory_percentile
    """The percentile of memory peaks behind the lower bound."""
    recommendation_upper_bound_cpu_percentile: Share = Tuning.recommendation_upper_bound_cpu_percentile
    """The percentile of CPU use behind the upper bound."""
    recommendation_upper_bound_memory_percentile: Share = Tuning.recommendation_upper_bound_memory_percentile
    """The percentile of memory peaks behind the upper bound."""
    recommendation_margin_fraction: Number = Tuning.recommendation_margin_fraction
    """The share that is added to each percentile."""
    confidence_interval_cpu: Span = Tuning.confidence_interval_cpu
    """The length of history at which the upper bound of CPU is twice its percentile."""
    confidence_interval_memory: Span = Tuning.confidence_interval_memory
    """The same for memory."""
    pod_recommendation_min_cpu_millicores: Number = Tuning.pod_recommendation_min_cpu_millicores
    """The least CPU for a pod, shared among its containers."""
    pod_recommendation_min_memory_mb: Number = Tuning.pod_recommendation_min_memory_mb
    """The least memory for a pod in MiB, shared among its containers."""
    container_recommendation_max_allowed_cpu: Quantity = None
    """The most CPU for a container whose policy sets no maximum."""
    container_recommendation_max_allowed_memory: Quantity = None
    """The most memory for a container whose policy sets no maximum."""
    round_cpu_millicores: int = Field(default=Tuning.round_cpu_millicores, ge=1)
    """Round CPU up to a multiple of this."""
    round_memory_bytes: int = Field(default=Tuning.round_memory_bytes, ge=1)
    """Round memory up to a multiple of this."""
    cpu_integer_post_processor_enabled: bool = False
    """Round up to whole CPUs where a VPA has `vpa-post-processor.kubernetes.io/CONTAINER_integerCPU: "true"`."""
    cpu_histogram_decay_half_life: Span = Tuning.cpu_histogram_decay_half_life
    """The time in which a CPU sample loses half its weight."""
    memory_histogram_decay_half_life: Span = Tuning.memory_histogram_decay_half_life
    """The time in which a memory peak loses half its weight."""
    memory_aggregation_interval: Span = Tuning.memory_aggregation_interval
    """The window of which only the peak of memory counts."""
    memory_aggregation_interval_count: int = Field(default=Tuning.memory_aggregation_interval_count, ge=1)
    """Windows after which the history of a container with no new sample expires. It is kept for at least a day."""
    oom_bump_up_ratio: Number = Field(default=Tuning.oom_bump_up_ratio, ge=1)
    """A kill for memory counts as a peak of this many times what the container had."""
    oom_min_bump_up_bytes: Number = Tuning.oom_min_bump_up_bytes
    """The least that such a kill adds."""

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
    """The job that scrapes cAdvisor."""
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
    def tuning(self) -> Tuning:
        return Tuning(**{field.name: getattr(self, field.name) for field in fields(Tuning)})

    @property
    def max_allowed(self) -> Amounts:
        cpu, memory = self.container_recommendation_max_allowed_cpu, self.container_recommendation_max_allowed_memory
        return from_quantities(compact(cpu=cpu, memory=memory))
