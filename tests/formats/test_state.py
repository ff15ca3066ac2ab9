"""A state in parts, its history and a workspace's record, as earlier releases left them."""

import json

from ebbtide.agent.state.journal import Create
from ebbtide.agent.state.record import Record
from ebbtide.agent.state.snapshot import Identity
from ebbtide.kube.kinds import SECRET
from ebbtide.resources import names
from tests.formats.sample import each_sample


@each_sample("state")
def test_each_version_opens_and_a_killed_runs_creates_are_known(upgrade):
    def pulled(*flags):
        state = json.loads(upgrade.cli("state", "pull", "app", *flags).stdout)
        return state["serial"], len(state["noise"])

    upgrade.restore()
    assert (pulled(), pulled("--version=2"), pulled("--version=1")) == ((2, 2000), (2, 2000), (1, 20))
    record = Record(upgrade.kube, SECRET.ref(upgrade.namespace, names.state_record("app")), "app-3")
    record.take(outlives_workspace=True)
    entry = record.entries[record.own]
    assert (entry.state, entry.untracked) == (Identity("a", 2, 1, "x"), [Create("a.c", "a", "started", run="app-1")])
    assert entry.journal.suspects(is_whole=True) == [Create("a.b", "a", "made", "1", ["0"])]
    upgrade.cli("state", "forget", "app")
    assert upgrade.all(SECRET) == []
