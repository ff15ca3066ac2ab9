"""The recommender's Prometheus metrics."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ebbtide.resources.sizing.view import VpaView

SAMPLES = Counter("ebbtide_sizing_samples", "Samples that were stored in a checkpoint.", ["kind"])
UPDATES = Counter("ebbtide_sizing_updates", "Updates of one VPA.", ["outcome"])
_MODES = ("Off", "Initial", "Recreate", "InPlaceOrRecreate", "InPlace", "Auto")
_LABELS = ["update_mode", "has_recommendation", "matches_pods", "unsupported_config"]


class _Objects(Collector):
    def __init__(self) -> None:
        #: Counted from one list and replaced whole, so no worker can skew it and no scrape can see a part of it.
        self.counts: Tally[tuple[str, ...]] = Tally()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "ebbtide_sizing_vpas", "The VPAs that are served, at the last resync.", labels=_LABELS
        )
        for values, count in self.counts.items():
            family.add_metric(values, count)
        yield family


def labels_of(vpa: VpaView) -> tuple[str, ...]:
    flags = bool(vpa.recommended_containers), not vpa.holds("NoPodsMatched"), vpa.holds("ConfigUnsupported")
    return vpa.update_mode if vpa.update_mode in _MODES else "Other", *(str(flag).lower() for flag in flags)


OBJECTS = _Objects()
REGISTRY.register(OBJECTS)
