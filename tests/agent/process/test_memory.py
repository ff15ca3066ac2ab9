"""What the agent measures of a run, and its own soft limit."""

import subprocess
import sys
from dataclasses import replace

import pytest

from ebbtide.agent.process import cgroup
from ebbtide.agent.process.cgroup import Reading
from ebbtide.agent.process.meter import Meter
from ebbtide.agent.process.supervisor import Supervisor
from ebbtide.agent.run.interrupt import Interrupt
from ebbtide.resources.update import runs
from ebbtide.resources.update.records import Usage
from ebbtide.resources.update.view import UpdateView
from ebbtide.resources.workspace.view import WorkspaceView
from tests.support.builders import NOW, condition, update

MIB = 2**20
CALM = Reading(working_set=10, held=10, limit=100, cpu_seconds=50, oom_kills=3)


def metered(*changes):
    """A reading each second."""
    meter = Meter(0, CALM)
    for second, change in enumerate(changes, start=1):
        meter.add(second, replace(CALM, **change))
    return meter


@pytest.mark.parametrize(
    ("cores", "peak"), [([], 0), ([1, 0], 500), ([0, 0, 3, 0, 0, 0, 0], 1000), ([0, 2, 2, 2, 0, 1, 0, 0], 2000)]
)
def test_cpu_is_the_peak_over_three_seconds(cores, peak):
    totals = [{"cpu_seconds": CALM.cpu_seconds + sum(cores[: n + 1])} for n in range(len(cores))]
    assert metered(*totals).usage().cpu == peak


def test_memory_is_the_peak_and_only_kills_during_the_run_count():
    meter = metered({"working_set": 70}, {})
    assert (meter.usage().memory, meter.saw_oom_kill, metered({"oom_kills": 4}).saw_oom_kill) == (70, False, True)


@pytest.mark.parametrize(
    ("changes", "running_out"),
    [
        ([{"held": 95}, {"held": 95}], True),
        ([{"held": 60}], True),
        ([{"oom_kills": 4, "limit": None}], True),
        ([{"held": 60}, {"held": 60}], False),
        ([{"working_set": 99}], False),
        ([{"held": 95, "limit": None}], False),
    ],
)
def test_memory_runs_out_near_the_limit_or_on_the_way_there_but_not_through_cached_files(changes, running_out):
    assert metered(*changes).is_running_out == running_out


@pytest.mark.parametrize(("path", "most", "limit"), [("", "max", None), ("pods/one", "4096", 4096)])
def test_the_files_of_cgroup_v2_are_read(tmp_path, path, most, limit):
    files = {
        "memory.current": "1000",
        "memory.max": most,
        "memory.stat": "anon 600\nfile 400\ninactive_file 300\nactive_file 100",
        "memory.events": "low 0\nhigh 0\nmax 9\noom 3\noom_kill 2\noom_group_kill 0",
        "cpu.stat": "usage_usec 1500000\nuser_usec 1000000\nsystem_usec 500000",
    }
    (membership := tmp_path / "membership").write_text(f"0::/{path}\n")
    (tmp_path / "cgroup.controllers").touch()
    assert cgroup.read(tmp_path, membership) is None
    (tmp_path / path).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (tmp_path / path / name).write_text(f"{text}\n")
    assert cgroup.read(tmp_path, membership) == Reading(700, 600, limit, 1.5, 2)


def test_usage_survives_an_update_and_another_format_is_unknown():
    running = UpdateView(update("running"))
    status = running.status_complete(runs.SUCCEEDED, "", NOW, [Usage(5 * MIB, 250).condition()])
    assert running.with_status(status).usage == Usage(5 * MIB, 250)
    other = running.with_status({"conditions": [condition("Usage", message="v2 memory=1 cpu=1m")]})
    assert (running.usage, other.usage) == (None, None)


def test_without_a_container_the_largest_process_is_measured():
    engine = [sys.executable, "-c", f"b'x' * {600 * MIB}"]
    result = '{"reason": "Done", "message": "", "facts": [], "fields": {}}'
    worker = [sys.executable, "-c", f"import subprocess; subprocess.run({engine}); print({result!r})"]
    pending = UpdateView(update())
    ending = Supervisor(worker, in_container=False).run(WorkspaceView({}), pending, Interrupt())
    usage = pending.with_status(pending.status_complete(ending.reason, "", NOW, ending.conditions)).usage
    assert (ending.reason, usage.memory > 600 * MIB, usage.cpu > 0) == ("Done", True, True)


@pytest.mark.parametrize(("limit", "given_back"), [(32 * MIB, True), (256 * MIB, False)])
def test_freed_memory_is_given_back_only_above_the_soft_limit(limit, given_back):
    program = f"""
import os
from ebbtide.agent.process.soft_limit import SoftLimit
limit = SoftLimit({limit}, (os.getpid(),))
kept = [bytearray(b"x" * 50_000) for _ in range(2000)][::100]
before = limit.used()
limit.enforce()
print(before, limit.used())
"""
    before, after = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert (before > 64 * MIB, after < 32 * MIB) == (True, given_back)
