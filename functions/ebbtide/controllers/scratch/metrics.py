"""Prometheus metrics. Totals for each policy, as a series for each node would grow with the cluster."""

from contextlib import suppress

from prometheus_client import Counter, Gauge

from ebbtide.controllers.scratch.progress import Progress

BYTES = Gauge("ebbtide_scratch_bytes", "Allocatable, claimed and used in the last pass.", ["policy", "figure"])
NODES = Gauge("ebbtide_scratch_nodes", "Nodes in the last pass, by what was found.", ["policy", "state"])
OVER_LIMIT = Gauge("ebbtide_scratch_pods_over_limit", "Pods past a limit of their own in the last pass.", ["policy"])
LAST_PASS = Gauge("ebbtide_scratch_last_round_seconds", "When this process last ended a pass.", ["policy"])
ADMISSIONS = Counter("ebbtide_scratch_admissions", "Pods unchanged, raised, oversized and refused.", ["outcome"])


def forget(policy: str) -> None:
    for gauge in (BYTES, NODES, OVER_LIMIT, LAST_PASS):
        with suppress(KeyError):
            gauge.remove_by_labels({"policy": policy})


def publish(policy: str, totals: Progress) -> None:
    for figure in ("allocatable", "claimed", "used"):
        BYTES.labels(policy, figure).set(getattr(totals, figure))
    NODES.labels(policy, "all").set(totals.nodes)
    for state in ("unknown", "overcommitted", "pressured"):
        NODES.labels(policy, state).set(getattr(totals, state))
    OVER_LIMIT.labels(policy).set(totals.over_limit)
    LAST_PASS.labels(policy).set_to_current_time()
