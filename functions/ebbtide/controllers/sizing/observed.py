"""What is known of one VPA's workload."""

from collections.abc import Sequence
from dataclasses import dataclass

from ebbtide.controllers.sizing.sources.pods import Oom, Pod
from ebbtide.controllers.sizing.sources.samples import Sample
from ebbtide.kube.selectors import Selector


@dataclass(frozen=True)
class Observed:
    #: Empty if the target could not be read.
    selector: Selector = ()
    pods: Sequence[Pod] = ()
    samples: Sequence[Sample] = ()
    #: Each with the name of its pod.
    ooms: Sequence[tuple[str, Oom]] = ()
    #: What is wrong with the target.
    problem: str = ""
    #: Why there may be fewer samples than containers.
    gaps: Sequence[str] = ()
