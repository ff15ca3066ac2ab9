"""A state in parts with its history, and the record of a run that was killed in the middle of a create."""

import json
import random

from ebbtide.agent.state import parts
from ebbtide.agent.state.journal import Create, Journal
from ebbtide.agent.state.record import Entry, Record
from ebbtide.agent.state.snapshot import Identity
from ebbtide.cli.state.stored import StoredState
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK


def play(stage):
    parts.SIZE = 1000  # So that the sample stays small.
    for serial, size in ((1, 10), (2, 1000)):
        state = {"version": 4, "lineage": "a", "serial": serial, "noise": random.Random(serial).randbytes(size).hex()}
        stored = StoredState.find(stage.kube, STACK.ref(stage.namespace, "app"), "dev")
        stored.write(json.dumps(state).encode(), force=False)
    secret = stage.kube.create(SECRET, SECRET.new({"name": names.state_record("app"), "namespace": stage.namespace}))
    record = Record(stage.kube, SECRET.ref_to(secret), "app-2")
    record.take(outlives_workspace=True)
    killed = Journal("app-2", "up", "app-workspace-0", 100, 200, 0, {"a.b": Create("a.b", "a", "made", "1", ["0"])})
    earlier = [Create("a.c", "a", "started", run="app-1")]
    record.own, record.entries = "dev", {"dev": Entry(Identity("a", 2, 1, "x"), "a Secret", "app-2", earlier, killed)}
    record.save()
    stage.freeze(SECRET)
