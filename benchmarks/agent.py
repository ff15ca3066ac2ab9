"""What an idle agent costs in a real pod, and how soon its engine starts. Run `uv run -m benchmarks.agent` as root."""

import re
import shlex
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

from ebbtide.kube.kinds import POD, SECRET
from ebbtide.kube.objects import secret_data
from ebbtide.pods import bundle
from ebbtide.resources.kinds import WORKSPACE
from ebbtide.resources.update.view import UpdateView
from tests.support.node import Node, images, sandbox
from tests.support.node.world import new_world

STARTS, RUNS, REST_SECONDS, PRINTED = 5, 100, 15, 10**9
MOST_MIB = 32
PEER = [*bundle.python(bundle.IN_IMAGE), "-c", "import time; time.sleep(86400)"]


def processes(pattern, but=()):
    """The node's pods are visible from here."""
    for folder in (path for path in Path("/proc").iterdir() if path.name.isdecimal() and path.name not in but):
        with suppress(OSError):
            if re.fullmatch(pattern, (folder / "cmdline").read_text().replace("\0", " ").strip(), re.DOTALL):
                yield folder


def seconds_until(pattern, action):
    older, began = {folder.name for folder in processes(".*")}, time.perf_counter()
    action()
    while not any(processes(pattern, but=older)):
        assert time.perf_counter() - began < 120, f"nothing like {pattern} started"
        time.sleep(0.01)
    return time.perf_counter() - began


def resident_mib(folders):
    return sum(int(re.search(r"VmRSS:\s*(\d+)", (each / "status").read_text())[1]) for each in folders) / 1024


def cpu_seconds(folders):
    return sum(int(task.read_text().split()[0]) for each in folders for task in each.glob("task/*/schedstat")) / 1e9


def at_rest(label):
    """Prints a row, and gives the agent's memory. Its figures include tini."""
    agent, peer = list(processes(r"/share/agent/.*bundled")), list(processes(re.escape(" ".join(PEER))))
    assert (len(agent), len(peer)) == (2, 1)
    time.sleep(2)
    before = cpu_seconds(agent), cpu_seconds(peer)
    time.sleep(REST_SECONDS)
    ours, theirs = (
        (cpu_seconds(each) - was) * 1000 / REST_SECONDS for each, was in zip((agent, peer), before, strict=True)
    )
    memory, floor = resident_mib(agent), resident_mib(peer)
    print(f"| {label} | {memory:.1f} | {floor:.1f} | {memory / floor:.1f} | {ours:.3f} | {theirs:.3f} |", flush=True)
    return memory


def cold_starts(world):
    """Seconds to the first engine command of a new Stack, and to the command of a new plain pod."""
    for name in (f"s{number}" for number in range(STARTS)):
        plain = seconds_until("sleep 4321", lambda name=name: world.plain_pod(name, command=["sleep", "4321"]))
        world.delete(POD, name)
        ours = seconds_until(
            "tofu .*", lambda name=name: world.script_stack(name=name, workspaceReclaimPolicy="Delete")
        )
        world.ended(name=name)
        world.until(lambda: not world.all(POD))
        yield ours, plain


def warm_starts(world):
    for request in map(str, range(RUNS)):
        yield seconds_until("tofu .*", lambda request=request: world.ask_for_run(request))
        world.ended()


def print_a_lot(world):
    """From a wrapper that serves once, as OpenTofu takes many minutes to pass on that much from a provisioner."""
    wrapper = f'#!/bin/sh\nrm $0; yes {"x" * 100} | head -c {PRINTED + 2**20} >&2; exec /bin/tofu "$@"\n'
    world.inside(f"printf %s {shlex.quote(wrapper)} > /share/tofu; chmod +x /share/tofu")
    world.ask_for_run("print")
    name = world.ended()["lastUpdate"]["name"]
    assert int(secret_data(world.get(SECRET, f"{name}-log"))["skipped"]) > PRINTED
    return UpdateView(world.finished()[-1]).usage


def measure(world):
    cold, plain = map(statistics.median, zip(*cold_starts(world), strict=True))
    world.plain_pod("peer", command=PEER, image=images.WORKSPACE)
    world.ready("peer")
    print("| Idle | Agent, MiB | Bare Python, MiB | Ratio | Agent, millicores | Bare Python, millicores |")
    print("|---|---|---|---|---|---|")
    world.create(WORKSPACE, "fresh", spec={})
    world.ready("fresh-workspace-0")
    held = [at_rest("Fresh")]
    world.delete(WORKSPACE, "fresh")
    world.gone(POD, "fresh-workspace-0")
    world.script_stack(workspace={"env": [{"name": "PATH", "value": "/share:/bin"}]})
    world.ended()
    warm = statistics.median(warm_starts(world))
    held.append(at_rest(f"After {RUNS} runs"))
    usage = print_a_lot(world)
    held.append(at_rest(f"After a run that printed {PRINTED / 1e9:g} GB"))
    print(f"\nThat run's container peaked at {usage.memory / 2**20:.0f} MiB, with its engine.\n")
    print("| To the first engine command | Median, s | Ratio to the start of a plain pod |\n|---|---|---|")
    for label, seconds in (("A plain pod's command", plain), ("A new Stack", cold), ("A warm workspace", warm)):
        print(f"| {label} | {seconds:.2f} | {seconds / plain:.1f} |")
    return max(held)


def main():
    if not Node.is_here():
        return sandbox.obstacle() or sandbox.run([sys.executable, "-m", "benchmarks.agent"])
    node = Node()
    with new_world(node, node.cluster.folder) as world:
        most = measure(world)
    return f"the idle agent held {most:.1f} MiB, which is more than {MOST_MIB}" if most > MOST_MIB else 0


if __name__ == "__main__":
    sys.exit(main())
