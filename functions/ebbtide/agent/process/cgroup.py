"""What the kernel counts for the agent's container."""

from dataclasses import dataclass
from pathlib import Path

_NO_LIMIT = 2**60


@dataclass(frozen=True)
class Reading:
    #: As the kubelet reckons it.
    working_set: int
    #: What the kernel could not take back, unlike cached files.
    held: int
    limit: int | None
    cpu_seconds: float
    oom_kills: int


def read(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> Reading | None:
    """None in a sandbox that shows no cgroup."""
    try:
        if not (root / "cgroup.controllers").exists():
            return _version_1(root)
        return _version_2(root / membership.read_text().partition("0::")[2].strip().lstrip("/"))
    except (OSError, KeyError, ValueError):
        return None


def _version_1(root: Path) -> Reading:
    used, stat = int((root / "memory/memory.usage_in_bytes").read_text()), _table(root / "memory/memory.stat")
    limit = stat["hierarchical_memory_limit"]
    return Reading(
        working_set=used - stat["total_inactive_file"],
        held=used - stat["total_inactive_file"] - stat["total_active_file"],
        limit=limit if limit < _NO_LIMIT else None,
        cpu_seconds=int((root / "cpuacct/cpuacct.usage").read_text()) / 1e9,
        oom_kills=_table(root / "memory/memory.oom_control")["oom_kill"],
    )


def _version_2(group: Path) -> Reading:
    used, stat = int((group / "memory.current").read_text()), _table(group / "memory.stat")
    limit = (group / "memory.max").read_text().strip()
    return Reading(
        working_set=used - stat["inactive_file"],
        held=used - stat["inactive_file"] - stat["active_file"],
        limit=None if limit == "max" else int(limit),
        cpu_seconds=_table(group / "cpu.stat")["usage_usec"] / 1e6,
        oom_kills=_table(group / "memory.events")["oom_kill"],
    )


def _table(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}
