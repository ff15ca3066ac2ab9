"""From a history to a target and its bounds."""

from typing import NamedTuple

from ebbtide.recommender.amounts import CPU, MEMORY, MOST, PER_UNIT, Amounts, truncated
from ebbtide.recommender.histogram import power
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning


class Estimate(NamedTuple):
    lower: Amounts
    target: Amounts
    upper: Amounts


def estimate(history: History, containers: int = 1) -> Estimate:
    """For one of a pod's `containers`, which share its minimum. A resource with no sample gets that minimum."""
    tuning, result = history.tuning, Estimate({}, {}, {})
    least = minimum(tuning, containers)
    for resource, histogram in ((CPU, history.cpu), (MEMORY, history.memory)):
        fractions, interval, step = _parameters(tuning, resource)
        used = [truncated(value * PER_UNIT[resource]) for value in histogram.percentiles(*fractions)]
        lower, target, upper = (amount + truncated(amount * tuning.recommendation_margin_fraction) for amount in used)
        trust = confidence(history, interval)
        bounded = widened(lower, trust, 0.001, -2), target, widened(upper, trust, 1, 1)
        for amounts, amount in zip(result, bounded, strict=True):
            amounts[resource] = rounded_up(max(amount, least[resource]), step)
    return result


def confidence(history: History, interval: float) -> float:
    """How many intervals the samples span or, at one a minute, would fill."""
    if history.first is None or history.last is None:
        return 0
    return min((history.last - history.first) / interval, history.count / (interval / 60))


def widened(amount: int, confidence: float, multiplier: float, exponent: int) -> int:
    if confidence <= 0:
        return MOST if amount and exponent > 0 else 0
    return truncated(amount * power(1 + multiplier / confidence, exponent))


def minimum(tuning: Tuning, containers: int) -> Amounts:
    pod = {
        CPU: tuning.pod_recommendation_min_cpu_millicores * 0.001 * 1000,
        MEMORY: tuning.pod_recommendation_min_memory_mb * 2**20,
    }
    return {resource: truncated(truncated(amount) * (1 / containers)) for resource, amount in pod.items()}


def capped(amounts: Amounts, least: Amounts, most: Amounts) -> Amounts:
    """The maximum wins a conflict, and one of 0 is not set."""
    raised = {resource: max(amount, least.get(resource, 0)) for resource, amount in amounts.items()}
    return {resource: min(amount, most.get(resource) or amount) for resource, amount in raised.items()}


def rounded_up(amount: int, step: int) -> int:
    return -(-amount // step) * step


def _parameters(tuning: Tuning, resource: str) -> tuple[tuple[float, float, float], float, int]:
    if resource == CPU:
        lower, upper = (
            tuning.recommendation_lower_bound_cpu_percentile,
            tuning.recommendation_upper_bound_cpu_percentile,
        )
        return (lower, tuning.target_cpu_percentile, upper), tuning.confidence_interval_cpu, tuning.round_cpu_millicores
    lower = tuning.recommendation_lower_bound_memory_percentile
    upper = tuning.recommendation_upper_bound_memory_percentile
    return (lower, tuning.target_memory_percentile, upper), tuning.confidence_interval_memory, tuning.round_memory_bytes
