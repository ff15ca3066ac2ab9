"""What the containers of one name have used, over all their pods. Entering a sample twice changes nothing."""

from dataclasses import dataclass, field

from ebbtide.common.errors import BadInput
from ebbtide.kube.objects import Obj
from ebbtide.recommender.amounts import CPU, MEMORY, MOST, truncated
from ebbtide.recommender.histogram import FARTHEST, YEAR_ONE, Histogram, exponential
from ebbtide.recommender.tuning import Tuning

VERSION = 1
LAYOUTS = {CPU: exponential(1000, 0.01), MEMORY: exponential(1e12, 1e7)}
_CPU_WEIGHT = 0.1
# Of two invocations, the one with the earlier sample may write last. This many later samples may overtake it.
_OVERTAKING = 3
HOURS_SHOWN = 24


@dataclass
class Track:
    """The latest sample times and the open memory peak of one pod's container."""

    cpu_times: list[float] = field(default_factory=list)
    memory_time: float = YEAR_ONE
    oom_time: float = YEAR_ONE
    window_end: float | None = None
    usage_peak: int = 0
    oom_peak: int = 0

    @property
    def peak(self) -> int:
        return max(self.usage_peak, self.oom_peak)

    @property
    def latest(self) -> float:
        return max([self.memory_time, *self.cpu_times])


@dataclass
class History:
    """Amounts are millicores and bytes. Each `add_` method says whether it took the sample."""

    tuning: Tuning = field(repr=False)
    cpu: Histogram
    memory: Histogram
    #: Only CPU samples count towards these three, on which confidence rests.
    count: int = 0
    first: float | None = None
    last: float | None = None
    #: CPU samples up to this time came in with an import, which kept no tracks.
    imported_until: float = YEAR_ONE
    tracks: dict[str, Track] = field(default_factory=dict)
    #: For people to look at: by resource, the peak of each of the last hours, which are counted from 1970.
    hourly: dict[str, dict[int, int]] = field(default_factory=dict)

    @classmethod
    def new(cls, tuning: Tuning) -> "History":
        cpu = Histogram(LAYOUTS[CPU], tuning.cpu_histogram_decay_half_life)
        return cls(tuning, cpu, Histogram(LAYOUTS[MEMORY], tuning.memory_histogram_decay_half_life))

    @property
    def latest(self) -> float:
        return max([YEAR_ONE if self.last is None else self.last, *(track.latest for track in self.tracks.values())])

    @property
    def memory_peak(self) -> int:
        """It was at least this. Only the last day's is known exactly, and the rest to a bucket's width."""
        tops = [int(self.memory.layout.starts[bucket]) for bucket in self.memory.occupied()[-1:]]
        return max([0, *tops, *self.hourly.get(MEMORY, {}).values()])

    def measured(self) -> list[str]:
        """The resources of which anything is known."""
        return [resource for resource, histogram in ((CPU, self.cpu), (MEMORY, self.memory)) if histogram.occupied()]

    def add_cpu(self, pod: str, at: float, millicores: int) -> bool:
        if not 0 <= millicores <= MOST or at <= self.imported_until:
            return False
        times = self.tracks.setdefault(pod, Track()).cpu_times
        if at in times or (len(times) > _OVERTAKING and at < times[0]):
            return False
        times[:] = sorted([*times, at])[-_OVERTAKING - 1 :]
        self.cpu.add(millicores / 1000, _CPU_WEIGHT, at)
        self._record_hourly(CPU, at, millicores)
        self.count += 1
        self.first = at if self.first is None else min(self.first, at)
        self.last = at if self.last is None else max(self.last, at)
        return True

    def add_memory(self, pod: str, at: float, used: int) -> bool:
        if not 0 <= used <= MOST:
            return False
        track = self.tracks.setdefault(pod, Track())
        if track.window_end is not None and at < track.window_end - self.tuning.memory_aggregation_interval:
            return False
        is_new = at > track.memory_time
        if is_peak := self._enter_peak(track, at, used):
            track.usage_peak = used
        if is_new or is_peak:
            self._record_hourly(MEMORY, at, used)
        return is_new or is_peak

    def add_oom(self, pod: str, at: float, request: int) -> bool:
        """A kill for lack of memory counts as a peak above what the container had. Kills do not compound."""
        track, tuning = self.tracks.setdefault(pod, Track()), self.tuning
        if at < track.memory_time - tuning.memory_aggregation_interval:
            return False
        used = max(request, track.usage_peak)
        needed = max(used + truncated(tuning.oom_min_bump_up_bytes), truncated(used * tuning.oom_bump_up_ratio))
        if self._enter_peak(track, at, needed):
            track.oom_peak = needed
        track.oom_time = max(track.oom_time, at)
        return True

    def knows_oom(self, pod: str, at: float) -> bool:
        """A pod's status shows one kill for days, and it must be entered only once."""
        return pod in self.tracks and at <= self.tracks[pod].oom_time

    def _record_hourly(self, resource: str, at: float, amount: int) -> None:
        peaks, hour = self.hourly.setdefault(resource, {}), int(at // 3600)
        peaks[hour] = max(peaks.get(hour, 0), amount)
        if len(peaks) > HOURS_SHOWN:
            del peaks[min(peaks)]

    def _enter_peak(self, track: Track, at: float, amount: int) -> bool:
        """The histogram holds one peak for each window, dated at its end."""
        track.memory_time = max(track.memory_time, at)
        end, length = at if track.window_end is None else track.window_end, self.tuning.memory_aggregation_interval
        if at >= end:
            track.window_end = end = end + ((at - end) // length + 1) * length
            track.usage_peak = track.oom_peak = 0
        elif 0 < track.peak < amount:
            self.memory.subtract(track.peak, 1, end)
        else:
            return False
        self.memory.add(amount, 1, end)
        return True

    def check(self) -> None:
        """Raises ValueError for a number that no sample gives, and that later arithmetic would choke on."""
        tracks = self.tracks.values()
        times = [self.first, self.last, self.imported_until]
        times += [at for t in tracks for at in (*t.cpu_times, t.memory_time, t.oom_time, t.window_end)]
        counts = [self.count, *(peak for track in tracks for peak in (track.usage_peak, track.oom_peak))]
        if not (all(at is None or abs(at) <= FARTHEST for at in times) and all(0 <= n < 2**63 for n in counts)):
            raise ValueError("a time or a count is out of range")

    def save(self) -> Obj:
        return {
            "version": VERSION,
            "cpu": self.cpu.save(),
            "memory": self.memory.save(),
            "samples": [self.count, self.first, self.last, self.imported_until],
            "hourly": {name: {str(hour): peak for hour, peak in peaks.items()} for name, peaks in self.hourly.items()},
            "tracks": {
                pod: [list(t.cpu_times), t.memory_time, t.oom_time, t.window_end, t.usage_peak, t.oom_peak]
                for pod, t in self.tracks.items()
            },
        }

    @classmethod
    def load(cls, saved: Obj, tuning: Tuning) -> "History":
        try:
            if saved["version"] != VERSION:
                raise ValueError(f"it has version {saved['version']}, and this release reads {VERSION}")
            cpu, memory = (Histogram.load(LAYOUTS[resource], saved[resource]) for resource in (CPU, MEMORY))
            count, first, last, imported_until = saved["samples"]
            tracks = {pod: _track(*fields) for pod, fields in saved["tracks"].items()}
            history = cls(tuning, cpu, memory, int(count), _time(first), _time(last), float(imported_until), tracks)
            for resource, peaks in saved.get("hourly", {}).items():
                history.hourly[resource] = {int(hour): int(peak) for hour, peak in peaks.items()}
            history.check()
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise BadInput(f"the history cannot be read: {error}") from None
        latest = history.latest
        cpu.change_half_life(tuning.cpu_histogram_decay_half_life, latest)
        memory.change_half_life(tuning.memory_histogram_decay_half_life, latest)
        return history


#: By container name.
Histories = dict[str, History]


def _track(cpu_times: list[float], memory: float, oom: float, end: float | None, usage: int, bumped: int) -> Track:
    return Track(list(map(float, cpu_times)), float(memory), float(oom), _time(end), int(usage), int(bumped))


def _time(saved: float | None) -> float | None:
    return None if saved is None else float(saved)
