"""`ebbtide demo`. Every line that it prints is read back from the cluster."""

from ebbtide.dev.demo import approval, cleanup, stacks, usage
from ebbtide.dev.demo.steps import Demo

__all__ = ["Demo", "run_demo"]

#: In order. Each prints its own heading, and may rely on what the earlier ones made.
STEPS = (stacks.sync, stacks.sync_again, approval.hold_replacement, cleanup.delete_orphans, usage.on_simulated_node)


def run_demo(demo: Demo) -> None:
    for step in STEPS:
        step(demo)
