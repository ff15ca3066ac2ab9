"""Prometheus metrics. Totals for each policy, as a series for each node would grow with the cluster."""

from contextlib import suppress

from prometheus_client import Counter, Gauge

BYTES = Gauge("ebbtide_scratch_bytes", "Allocatable, claimed and used in the last round.", ["policy", "figure"])
NODES = Gauge("ebbtide_scratch_nodes", "Nodes in the last round, by what was found.", ["policy", "state"])
OVER_LIMIT = Gauge("ebbtide_scratch_pods_over_limit", "Pods past a limit of their own in the last round.", ["policy"])
LAST_ROUND = Gauge("ebbtide_scratch_last_round_seconds", "When this process last ended a round.", ["policy"])
ADMISSIONS = Counter("ebbtide_scratch_admissions", "Pods unchanged, raised, oversized and refused.", ["outcome"])


def forget(policy: str) -> None:
    for gauge in (BYTES, NODES, OVER_LIMIT, LAST_ROUND):
        with suppress(KeyError):
            gauge.remove_by_labels({"policy": policy})
