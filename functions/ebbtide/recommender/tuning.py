"""The parameters of the arithmetic, under the names of the VPA's flags and with its defaults."""

from dataclasses import dataclass

DAY = 86400


@dataclass(frozen=True)
class Tuning:
    target_cpu_percentile: float = 0.9
    target_memory_percentile: float = 0.9
    recommendation_lower_bound_cpu_percentile: float = 0.5
    recommendation_lower_bound_memory_percentile: float = 0.5
    recommendation_upper_bound_cpu_percentile: float = 0.95
    recommendation_upper_bound_memory_percentile: float = 0.95
    recommendation_margin_fraction: float = 0.15
    confidence_interval_cpu: float = DAY
    confidence_interval_memory: float = DAY
    pod_recommendation_min_cpu_millicores: float = 25
    pod_recommendation_min_memory_mb: float = 250
    round_cpu_millicores: int = 1
    round_memory_bytes: int = 1
    cpu_histogram_decay_half_life: float = DAY
    memory_histogram_decay_half_life: float = DAY
    memory_aggregation_interval: float = DAY
    memory_aggregation_interval_count: int = 8
    oom_bump_up_ratio: float = 1.2
    oom_min_bump_up_bytes: float = 100 * 2**20
