"""What the status page costs as Stacks grow tenfold. Run `uv run -m benchmarks.status`."""

import json
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ebbtide.dev import tools
from ebbtide.resources.kinds import STACK
from tests.dashboard import scene
from tests.support.builders import condition
from tests.support.commands import serving
from tests.support.waiting import until
from tests.support.world import World, new_site

SIZES, VIEWS = (1000, 10_000), 40
FIELDS = {
    "lastUpdate": {"name": "run", "type": "up", "state": "succeeded", "lastResyncTime": "2026-01-01T00:00:00Z"},
    "outputs": {f"output{number}": "x" * 40 for number in range(10)},
}


def add(world, number):
    made = world.create(STACK, f"s{number:05}", spec=scene.SPEC)
    ready = condition("Ready", True, "ProcessingCompleted", "The last up succeeded at 0123456789ab.", time.time())
    world.kube.set_status(STACK.ref_to(made), made, FIELDS | {"observedGeneration": 1, "conditions": [ready]})


def milliseconds(action):
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def peak_megabytes(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024


def measure(world, count):
    with serving(world.site.account, world.folder, "--no-watch", "--no-pump", "--no-sweep") as server:
        before = peak_megabytes(server)
        first = milliseconds(lambda: until(lambda: f"of {count:,}<".encode() in server.get("/").data))
        requests = server.metric("ebbtide_api_requests_total")

        def median(path, change=lambda number: None):
            return statistics.median(change(n) or milliseconds(partial(server.get, path)) for n in range(VIEWS))

        def touch(number):
            world.annotate("touched", str(time.time()), f"s{number:05}")
            time.sleep(0.05)

        figures = {
            "first view, ms": first,
            "refresh, ms": (refresh := median("/")),
            "refresh after a change, ms": median("/", touch),
            "filtered, ms": median("/?q=s009"),
            "page, kB": len(server.get("/").data) / 1000,
            f"API requests in {3 * VIEWS} views": server.metric("ebbtide_api_requests_total") - requests,
            "peak memory added, MB": peak_megabytes(server) - before,
        }
    listing = statistics.median(milliseconds(lambda: world.all(STACK)) for _ in range(3))
    return figures | {"one list of all Stacks, ms": listing, "list / refresh": listing / refresh}


def main():
    with tempfile.TemporaryDirectory() as temporary, new_site(Path(temporary), tools.fetch()) as site:
        world, made = World(site, "team", None, Path(temporary)), 0
        for count in SIZES:
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(partial(add, world), range(made, count)))
            made = count
            print(count, json.dumps({name: round(value, 1) for name, value in measure(world, count).items()}))


if __name__ == "__main__":
    main()
