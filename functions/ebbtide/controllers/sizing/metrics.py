"""The recommender's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ebbtide.kube import conditions
from ebbtide.kube.objects import Obj, dig

SAMPLES = Counter("ebbtide_sizing_samples", "Samples that were stored in a checkpoint.", ["kind"])
UPDATES = Counter("ebbtide_sizing_updates", "Passes over one VPA.", ["outcome"])
_MODES = ("Off", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Auto")
_LABELS = ["update_mode", "has_recommendation", "matches_pods", "unsupported_config"]


class _Objects(Collector):
    def __init__(self) -> None:
        #: Counted from one list and replaced whole, so no worker can skew it and no scrape can see a part of it.
        self.counts: Tally[tuple[str, ...]] = Tally()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "ebbtide_sizing_vpas", "The VPAs that are served, at the last sweep.", labels=_LABELS
        )
        for values, count in self.counts.items():
            family.add_metric(values, count)
        yield family


def labels_of(vpa: Obj) -> tuple[str, ...]:
    mode = dig(vpa, "spec", "updatePolicy", "updateMode") or "Recreate"
    facts = (
        bool(dig(vpa, "status", "recommendation", "containerRecommendations")),
        not conditions.holds(vpa, "NoPodsMatched"),
        conditions.holds(vpa, "ConfigUnsupported"),
    )
    return mode if mode in _MODES else "Other", *(str(fact).lower() for fact in facts)


OBJECTS = _Objects()
REGISTRY.register(OBJECTS)
