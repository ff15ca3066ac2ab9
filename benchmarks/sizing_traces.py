"""Recommended CPU requests beside a fixed one at the peak. Run `uv run -m benchmarks.sizing_traces FILE.csv ...`.

A file has the columns timestamp and value, the use of one machine in percent, which is taken as percent of one core.
"""

import csv
import sys
from pathlib import Path

from ebbtide.common.times import parse_time
from ebbtide.recommender.estimate import estimate
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import DAY, Tuning


def replay(path):
    """After the first day: each sample, with the target that the samples before it gave."""
    with path.open() as file:
        samples = [
            (parse_time(f"{row['timestamp']}Z"), round(float(row["value"]) * 10)) for row in csv.DictReader(file)
        ]
    history = History.new(Tuning())
    for at, used in samples:
        if at >= samples[0][0] + DAY:
            yield used, estimate(history).target["cpu"]
        history.add_cpu("pod", at, used)


def score(pairs):
    reserved = sum(request for _, request in pairs)
    unused = sum(max(0, request - used) for used, request in pairs)
    above = sum(used > request for used, request in pairs)
    return f"{reserved / len(pairs):.0f}m | {unused / len(pairs):.0f}m | {above / len(pairs):.1%}"


if __name__ == "__main__":
    print("| Trace | Request | Mean request | Mean unused | Time above |\n|---|---|---|---|---|")
    for path in map(Path, sys.argv[1:]):
        pairs = list(replay(path))
        peak = max(used for used, _ in pairs)
        print(f"| {path.stem} | recommended | {score(pairs)} |")
        print(f"| | fixed at the peak | {score([(used, peak) for used, _ in pairs])} |")
