"""The parameters of the arithmetic, as settings."""

from dataclasses import fields
from typing import Annotated

from pydantic import Field

from ebbtide.common.settings import Seconds, Settings
from ebbtide.recommender.tuning import Tuning

Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(ge=0, le=1e14)]
Span = Annotated[Seconds, Field(ge=1)]


class TuningSettings(Settings):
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
    round_cpu_millicores: int = Field(default=Tuning.round_cpu_millicores, ge=1)
    """Round CPU up to a multiple of this."""
    round_memory_bytes: int = Field(default=Tuning.round_memory_bytes, ge=1)
    """Round memory up to a multiple of this."""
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

    @property
    def tuning(self) -> Tuning:
        return Tuning(**{field.name: getattr(self, field.name) for field in fields(Tuning)})
