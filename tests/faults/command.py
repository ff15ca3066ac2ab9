"""Plays fault schedules. Each job has a cluster of its own."""

import argparse
import itertools
import logging
import multiprocessing
import os
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tests.faults import schedules
from tests.faults.cycles import CYCLES
from tests.faults.lab import new_lab
from tests.faults.run import Player
from tests.faults.safeguards import SAFEGUARDS
from tests.faults.schedules import Schedule

_REPORT_EVERY = 50


def main():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1850, help="random schedules, besides the crashes and restarts")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds-only", action="store_true", help="leave the crashes and restarts out")
    parser.add_argument("--crash-schedules", type=int, default=8, help="how many share a life cycle's crashes")
    parser.add_argument(
        "--each", action="append", choices=sorted({*schedules.ACTIONS["write"]}), help="in place of crashes"
    )
    parser.add_argument("--cycle", action="append", choices=CYCLES, help="only this life cycle")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start nothing new after this time")
    parser.add_argument("--failures", type=Path, default=Path("dist/faults"), help="where failing schedules go")
    parser.add_argument("--replay", metavar="SEED|FILE", help="play one schedule, and print its trace")
    parser.add_argument("--without", choices=SAFEGUARDS, help="take this safeguard out")
    options = parser.parse_args()
    if options.replay:
        if not (options.replay.isdecimal() or Path(options.replay).is_file()):
            parser.error(f"--replay: {options.replay} is neither a seed nor a file")
        return replay(options)
    began, context = time.monotonic(), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, context) as pool:
        counts = sum(pool.map(play_share, [options] * options.jobs, range(options.jobs)), Counter())
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")
    print(f"{counts['played']} schedules in {time.monotonic() - began:.0f} s; {counts['failed']} failed")
    return 1 if counts["failed"] else 0


@contextmanager
def new_player():
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, new_lab(Path(folder)) as lab:
        yield Player(lab)


def play(player, schedule, options):
    player.reference(schedule.cycle)
    with SAFEGUARDS[options.without].removal() if options.without else nullcontext():
        return player.play(schedule)


def replay(options):
    with new_player() as player:
        if options.replay.isdecimal():
            schedule = schedules.from_seed(int(options.replay), player.points_of)
        else:
            schedule = Schedule.loads(Path(options.replay).read_text())
        result = play(player, schedule, options)
    print(*result.trace, schedule.dumps(), result.violation or "passed", sep="\n")
    return 1 if result.violation else 0


def play_share(options, job):
    """The crashes and restarts come first, so that a run which is cut short lacks only seeds."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[job % len(cores)]})  # Its parties take turns, which is cheapest on one core.
    counts, stop_at, cycles = Counter(), time.monotonic() + 60 * options.minutes, options.cycle or list(CYCLES)

    def tally(name, schedule):
        try:
            result = play(player, schedule, options)
        except Exception:  # A fault of the harness must not cost the rest of an hour's run.
            counts["failed"] += 1
            print(f"{name}: {schedule.dumps()}\n{traceback.format_exc()}", flush=True)
            return ()
        counts.update(["played", f"of {schedule.cycle}", *(f"struck: {fault.action}" for fault in result.struck)])
        counts.update({"met no fault": not result.struck, "with three replicas": schedule.replicas == 3})
        if result.violation:
            counts["failed"] += 1
            file = keep(player, result, name, options)
            print(f"{name}: {str(result.violation)[:300]}\n  --replay {file}", flush=True)
        if counts["played"] % _REPORT_EVERY == 0:
            print(f"job {job} has played {counts['played']}, up to {name}", flush=True)
        return result.struck

    with new_player() as player:
        for cycle in [] if options.seeds_only else cycles[job :: options.jobs]:
            numbers, points = itertools.count(), player.points_of(cycle)
            tally(f"{cycle}-restart", schedules.restart(cycle, points))
            left, count = schedules.everywhere(points, options.each or schedules.CRASHES), options.crash_schedules
            counts["points to strike"] += len(left)
            while left and time.monotonic() < stop_at:  # One crash may keep the point of another from being reached.
                dealt = schedules.packed(cycle, left, count)
                if not (struck := {fault for each in dealt for fault in tally(f"{cycle}-{next(numbers)}", each)}):
                    break
                left = [fault for fault in left if fault not in struck]
            counts["points that were never struck"] += len(left)
        seeds = [
            seed
            for seed in range(options.first_seed, options.first_seed + options.seeds)
            if schedules.cycle_of(seed) in cycles
        ]
        for seed in seeds[job :: options.jobs]:
            if time.monotonic() < stop_at:
                tally(f"seed-{seed}", schedules.from_seed(seed, player.points_of))
            else:
                counts["seeds left out for lack of time"] += 1
    return counts


def keep(player, result, name, options):
    """Saves the schedule and its trace, less each fault without which it fails all the same."""
    for fault in result.schedule.faults if len(result.struck) > 1 else ():
        fewer = result.schedule._replace(faults=tuple(other for other in result.schedule.faults if other != fault))
        if (tried := play(player, fewer, options)).violation:
            result = tried
    options.failures.mkdir(parents=True, exist_ok=True)
    (file := options.failures / f"{name}.json").write_text(result.schedule.dumps() + "\n")
    file.with_suffix(".trace").write_text("\n".join(result.trace) + "\n")
    return file
