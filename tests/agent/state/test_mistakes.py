"""What would leak, or pass in silence."""

import pytest

from ebbtide.kube.kinds import SECRET
from ebbtide.resources.kinds import STACK
from ebbtide.resources.update import runs
from tests.agent.state.notes import stalled
from tests.support.world import PROBE

OPTIONAL = {"name": "SUFFIX", "valueFrom": {"secretKeyRef": {"name": "extra", "key": "SUFFIX", "optional": True}}}


@pytest.mark.parametrize("spec", [{"envSecrets": ["extra"]}, {"workspaceTemplate": {"spec": {"env": [OPTIONAL]}}}])
@pytest.mark.long
def test_a_key_that_is_removed_from_a_secret_is_gone_from_the_next_run_in_the_same_pod(live, spec):
    live.secret("extra", SUFFIX="-suffix", OTHER="stays")
    live.stack(**spec)
    live.ended()
    pod = live.pod()["metadata"]["uid"]
    live.patch(SECRET, "extra", data={"SUFFIX": None})
    live.ask_for_run("again")
    live.ended()
    assert (live.runs(), live.pod()["metadata"]["uid"]) == (["one-suffix", "one"], pod)


@pytest.mark.long
def test_a_config_key_that_names_no_variable_stalls_a_run_but_not_the_destroy(live):
    live.commit = live.repository.commit({"main.tf": PROBE, "other.auto.tfvars": "a = 1\nb = 2\nc = 3\n"})
    live.stack(destroyOnFinalize=True)
    live.ended()
    live.patch(STACK, spec={"config": {"folder": None, "Foldr": "x", "wrod": "two"}})
    message = stalled(live, runs.SPEC_INVALID)
    assert "no variable Foldr (did you mean folder?), wrod (did you mean word?)" in message
    live.patch(STACK, spec={"config": {"folder": str(live.folder)}})
    live.delete(STACK)
    live.gone(STACK)
    assert live.runs() == ["one", "destroyed"]
