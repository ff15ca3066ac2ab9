"""What the zip uses for a sync and at rest, and a month's bill from that. Run `uv run -m benchmarks.lambda_cost`."""

import time
from collections import Counter

from ebbtide.dev.node import LocalNode
from ebbtide.hosts.loops import running
from ebbtide.kube.merge import merge
from ebbtide.resources.kinds import STACK, UPDATE
from tests.hosts.aws.deployment import from_scratch
from tests.hosts.aws.template import QUEUED, RESOURCES, TEMPLATE
from tests.support.lambda_runtime import TICK

SYNCS, PINNED, FOLLOWING, TICKS = 3, 200, 10, 10

# Assumed: list prices in dollars for us-east-1 and x86, without the free tier.
PER_INVOCATION, PER_GB_SECOND, PER_SQS_REQUEST, PER_LOG_GB, PER_ALARM = 0.2e-6, 0.0000166667, 0.4e-6, 0.5, 0.1
# Assumed of Lambda: its own log lines, its five long polls of 20 s on each queue, and the memory that buys a core.
LOG_BYTES_PER_INVOCATION, IDLE_POLLS_A_MINUTE, MB_PER_CORE = 350, 15, 1769
# The assumed workload.
DAYS, SYNCS_A_DAY = 30, 1

MINUTES, MEMORY = DAYS * 24 * 60, TEMPLATE["provider"]["memorySize"]
COLUMNS = ("invocations", "CPU ms", "waiting ms", "SQS requests", "log bytes")


def mix(*terms):
    """The sum of each usage times its factor."""
    return Counter({column: sum(factor * usage[column] for factor, usage in terms) for column in COLUMNS})


def used_so_far(deployment):
    done = [invocation for function in deployment.functions.values() for invocation in function.invocations]
    assert all(invocation.outcome == "response" for invocation in done), deployment.logs()
    batches = [len(invocation.event["Records"]) for invocation in done if "Records" in invocation.event]
    # Each message was sent once, and each batch received and deleted once.
    requests = sum(batches) + sum(map(deployment.depth, QUEUED)) + 2 * len(batches)
    cpu, wall = (1000 * sum(getattr(invocation, clock) for invocation in done) for clock in ("cpu_seconds", "seconds"))
    return dict(zip(COLUMNS, (len(done), cpu, wall - cpu, requests, len(deployment.logs())), strict=True))


def measure(deployment, work, times=1):
    before = used_so_far(deployment)
    for _ in range(times):
        work()
    return mix((1 / times, used_so_far(deployment)), (-1 / times, before))


def sync(deployment):
    """A new Stack, from its creation until its workspace has gone and the functions are quiet."""
    world = deployment.world
    name = f"s{len(world.all(STACK))}"
    world.stack(name, workspaceReclaimPolicy="Delete", commit=None, branch="main", resyncFrequencySeconds=86400)
    world.condition("WorkspaceReclaimed", "Reclaimed", name)
    world.until(lambda: not world.pod(name))
    time.sleep(2)


def tick(deployment):
    for function in deployment.functions.values():
        function.invoke(TICK)


def clone(world, name, spec):
    """Another Stack with its finished Update, without the wait for a run. The next resync settles it."""
    stack = merge(world.get(STACK, "s0"), {"spec": spec, "metadata": {"labels": None, "annotations": None}})
    update = world.get(UPDATE, stack["status"]["lastUpdate"]["name"])
    for kind, model in ((STACK, stack), (UPDATE, update)):
        metadata = {key: model["metadata"].get(key) for key in ("finalizers", "labels", "annotations")}
        made = world.create(kind, model["metadata"]["name"].replace("s0", name, 1), metadata, spec=model["spec"])
        world.kube.patch(kind.ref_to(made), {"status": model["status"]}, "status")


def rest(deployment):
    """A minute with nothing, and what each pinned Stack and each poll of a branch adds to it."""
    world = deployment.world

    def minute():
        tick(deployment)
        world.until(lambda: not deployment.depth("stack"))

    minute()
    idle = measure(deployment, minute, TICKS)
    for number in range(FOLLOWING):  # Stacks that follow one branch would share a poll.
        world.repository.git("branch", f"f{number}")
        clone(world, f"f{number}", {"branch": f"f{number}", "resyncFrequencySeconds": 60})
    minute()
    polled = measure(deployment, minute)
    assert polled["SQS requests"] > FOLLOWING, "the branches were not polled"
    for number in range(FOLLOWING):
        world.patch(STACK, f"f{number}", metadata={"finalizers": None})
        world.delete(STACK, f"f{number}")
    for number in range(PINNED):
        clone(world, f"p{number}", {"branch": None, "commit": world.commit})
    minute()
    crowded = measure(deployment, minute, TICKS)
    assert not crowded["SQS requests"], "the clones are not at rest"
    return idle, *(
        mix((1 / count, usage), (-1 / count, idle)) for count, usage in ((PINNED, crowded), (FOLLOWING, polled))
    )


def billed_seconds(usage):
    """A function with less memory has less of a core, so its CPU time stretches and its waiting does not."""
    return (usage["CPU ms"] * max(1, MB_PER_CORE / MEMORY) + usage["waiting ms"]) / 1000


def bill(month):
    alarms = sum(each["Type"] == "AWS::CloudWatch::Alarm" and "Condition" not in each for each in RESOURCES.values())
    logged = month["log bytes"] + LOG_BYTES_PER_INVOCATION * month["invocations"]
    return (
        month["invocations"] * PER_INVOCATION + billed_seconds(month) * MEMORY / 1024 * PER_GB_SECOND,
        (month["SQS requests"] + IDLE_POLLS_A_MINUTE * len(QUEUED) * MINUTES) * PER_SQS_REQUEST,
        logged / 1e9 * PER_LOG_GB + PER_ALARM * alarms,
    )


def table(header, rows):
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n", end="\n\n")


def report(synced, idle, listed, polled):
    units = {
        "A sync": synced,
        "An idle minute": idle,
        "1,000 Stacks in a resync": mix((1000, listed)),
        "A poll": polled,
    }
    table(
        ["", *(c[0].upper() + c[1:] for c in COLUMNS)],
        [[name, *(f"{usage[c]:z,.0f}" for c in COLUMNS)] for name, usage in units.items()],
    )
    rows = []
    for stacks in (100, 10_000):
        for source, polls in (("Pinned commit", 0), ("Branch, every 15 minutes", 1 / 15), ("Branch, every minute", 1)):
            at_rest = mix((1, idle), (stacks, listed), (stacks * polls, polled))
            costs = bill(month := mix((MINUTES, at_rest), (stacks * SYNCS_A_DAY * DAYS, synced)))
            busy = billed_seconds(month) / (60 * MINUTES)
            rows.append([f"{stacks:,}", source, *(f"${cost:,.2f}" for cost in (*costs, sum(costs))), f"{busy:.2f}"])
    table(["Stacks", "Source", "Lambda", "SQS", "CloudWatch", "A month", "Busy instances"], rows)


def main():
    with from_scratch() as deployment:
        world = deployment.world
        for concern in QUEUED:
            deployment.add(concern)
        with deployment.polling():
            with running(LocalNode(world.kube, world.folder / "pods", disposable=True).run), deployment.forwarding():
                sync(deployment)  # To warm up.
                synced = measure(deployment, lambda: sync(deployment), SYNCS)
            report(synced, *rest(deployment))
            peak = max(function.peak_megabytes() for function in deployment.functions.values())
    print(f"Peak memory of any function: {peak:.0f} MB")


if __name__ == "__main__":
    main()
