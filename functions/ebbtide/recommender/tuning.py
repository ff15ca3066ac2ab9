"""The parameters of the arithmetic, under the names of the VPA's flags and with its defaults."""

from typing import Annotated

from pydantic import Field

from ebbtide.common.settings import Seconds, Settings

DAY = 86400

Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[float, Field(ge=0, le=1e14)]
Span = Annotated[Seconds, Field(ge=1)]


class Tuning(Settings):
    target_cpu_percentile: Share = 0.9
    """The percentile of CPU use behind the target."""
    target_memory_percentile: Share = 0.9
    """The percentile of memory peaks behind the target."""
    recommendation_lower_bound_cpu_percentile: Share = 0.5
    """The percentile of CPU use behind the lower bound."""
    recommendation_lower_bound_memory_percentile: Share = 0.5
    """The percentile of memory peaks behind the lower bound."""
    recommendation_upper_bound_cpu_percentile: Share = 0.95
    """The percentile of CPU use behind the upper bound."""
    recommendation_upper_bound_memory_percentile: Share = 0.95
    """The percentile of memory peaks behind the upper bound."""
    recommendation_margin_fraction: Number = 0.15
    """The share that is added to each percentile."""
    confidence_interval_cpu: Span = DAY
    """The length of history at which the upper bound of CPU is twice its percentile."""
    confidence_interval_memory: Span = DAY
    """The same for memory."""
    pod_recommendation_min_cpu_millicores: Number = 25
    """The least CPU for a pod, shared among its containers."""
    pod_recommendation_min_memory_mb: Number = 250
    """The least memory for a pod in MiB, shared among its containers."""
    round_cpu_millicores: int = Field(default=1, ge=1)
    """Round CPU up to a multiple of this."""
    round_memory_bytes: int = Field(default=1, ge=1)
    """Round memory up to a multiple of this."""
    cpu_histogram_decay_half_life: Span = DAY
    """The time in which a CPU sample loses half its weight."""
    memory_histogram_decay_half_life: Span = DAY
    """The time in which a memory peak loses half its weight."""
    memory_aggregation_interval: Span = DAY
    """The window of which only the peak of memory counts."""
    memory_aggregation_interval_count: int = Field(default=8, ge=1)
    """Windows after which the history of a container with no new sample expires. It is kept for at least a day."""
    oom_bump_up_ratio: Number = Field(default=1.2, ge=1)
    """A kill for memory counts as a peak of this many times what the container had."""
    oom_min_bump_up_bytes: Number = 100 * 2**20
    """The least that such a kill adds."""
