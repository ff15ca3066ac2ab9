"""A histogram whose samples lose half their weight with each half-life."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ebbtide.kube.objects import Obj

#: Go's zero time, from which the VPA counts half-lives.
YEAR_ONE = -62135596800
#: In seconds from 1970, beyond any date that can be written.
FARTHEST = 1e12
_MOST_HALF_LIVES = 100


@dataclass(frozen=True)
class Layout:
    starts: Sequence[float]
    #: The bucket of a value, were there no first and no last.
    position: Callable[[float], float]
    #: A lighter bucket counts as empty.
    epsilon: float = 1e-4

    def bucket(self, value: float) -> int:
        return max(0, min(int(self.position(value)), len(self.starts) - 1))


def exponential(largest: float, first: float, ratio: float = 1.05, epsilon: float = 1e-4) -> Layout:
    def position(value: float) -> float:
        return math.log(value * (ratio - 1) / first + 1) / math.log(ratio) if value >= first else 0

    count = math.ceil(position(largest)) + 1
    return Layout([first * (power(ratio, index) - 1) / (ratio - 1) for index in range(count)], position, epsilon)


def power(base: float, exponent: int) -> float:
    """By squaring, as Go does. The C library rounds otherwise, which can move a truncated amount by one."""
    result = 1.0
    for bit in reversed(f"{abs(exponent):b}"):
        result, base = result * base if bit == "1" else result, base * base
    return result if exponent >= 0 else 1 / result


@dataclass
class Histogram:
    """Rather than old weights shrinking, new ones grow: a sample at `reference` has its own weight."""

    layout: Layout = field(repr=False)
    half_life: float
    reference: float = YEAR_ONE
    total: float = 0
    weights: dict[int, float] = field(default_factory=dict)

    def add(self, value: float, weight: float, at: float) -> None:
        weight, bucket = weight * self._growth(at), self.layout.bucket(value)
        self.weights[bucket] = self.weights.get(bucket, 0) + weight
        self.total += weight

    def subtract(self, value: float, weight: float, at: float) -> None:
        weight, bucket = weight * self._growth(at), self.layout.bucket(value)
        held = self.weights.pop(bucket, 0)
        if held - weight >= self.layout.epsilon:
            self.weights[bucket] = held - weight
        rest = self.total - min(weight, held)
        self.total = rest if rest >= self.layout.epsilon else 0

    def occupied(self) -> range:
        heavy = [bucket for bucket, weight in self.weights.items() if weight >= self.layout.epsilon]
        return range(min(heavy), max(heavy) + 1) if heavy else range(0)

    def percentiles(self, *fractions: float) -> list[float]:
        """For each, the end of the bucket that it falls in; 0 if there is no sample."""
        occupied = self.occupied()
        return [self._percentile(fraction, occupied) if occupied else 0 for fraction in fractions]

    def change_half_life(self, half_life: float, at: float) -> None:
        """What has decayed until `at` stays so."""
        if half_life != self.half_life:
            self._scale(1 / self._growth(max(at, self.reference)))
            self.half_life, self.reference = half_life, max(at, self.reference)

    def save(self) -> Obj:
        """JSON keeps every bit of a float, so nothing is lost."""
        weights = {str(bucket): weight for bucket, weight in sorted(self.weights.items())}
        return {"halfLife": self.half_life, "reference": self.reference, "total": self.total, "weights": weights}

    @classmethod
    def load(cls, layout: Layout, saved: Obj) -> "Histogram":
        weights = {int(bucket): float(weight) for bucket, weight in saved["weights"].items()}
        loaded = cls(layout, float(saved["halfLife"]), float(saved["reference"]), float(saved["total"]), weights)
        if not all(0 <= bucket < len(layout.starts) for bucket in weights):
            raise ValueError("a bucket is out of range")
        if not all(0 <= weight < math.inf for weight in (loaded.total, *weights.values())):
            raise ValueError("a weight is negative or not finite")
        if not (1e-9 <= loaded.half_life <= FARTHEST and abs(loaded.reference) <= FARTHEST):
            raise ValueError("the half-life or its reference is out of range")
        return loaded

    def _percentile(self, fraction: float, occupied: range) -> float:
        below, threshold = 0.0, fraction * self.total
        for bucket in occupied:
            below += self.weights.get(bucket, 0)
            if below >= threshold:
                break
        return self.layout.starts[min(bucket + 1, len(self.layout.starts) - 1)]

    def _growth(self, at: float) -> float:
        if at > self.reference + _MOST_HALF_LIVES * self.half_life:  # Weights would overflow in time.
            nearest = YEAR_ONE + math.floor((at - YEAR_ONE) / self.half_life + 0.5) * self.half_life
            self._scale(math.ldexp(1, math.floor((self.reference - nearest) / self.half_life + 0.5)))
            self.reference = nearest
        return math.exp2((at - self.reference) / self.half_life)

    def _scale(self, factor: float) -> None:
        self.weights = {bucket: weight * factor for bucket, weight in self.weights.items() if weight * factor}
        self.total *= factor
