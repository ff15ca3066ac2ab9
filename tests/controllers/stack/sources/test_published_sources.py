"""Stacks whose source is another object: a Flux source or a Program."""

import os

import pytest

from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import PROGRAM, STACK, WORKSPACE
from tests.support import artifacts
from tests.support.world import PROBE

NO_GIT = {"projectRepo": None, "commit": None}
# It annotations each destroy with the project that it found, and is no Pulumi.
RECORDER = """#!/bin/sh
case "$*" in
    version*) echo v3.202.0 ;;
    *"stack output"*|preview*) echo '{}' ;;
    *"stack ls"*) echo '[]' ;;
    up\\ *|destroy\\ *) { echo "$1"; cat Pulumi.yaml; } | tr -d '\\n' >> "$RUNS"; echo >> "$RUNS" ;;
esac
"""


def ran_at(world):
    return dig(world.get(STACK), "status", "lastUpdate", "lastSuccessfulCommit") or ""


@pytest.mark.long
def test_a_flux_source_is_followed_and_opentofu_needs_it_to_destroy(bare, keep, serve, flux):
    offer = keep(artifacts.server())

    def publish(revision, text):
        return {"artifact": offer(artifacts.pack({"infra/main.tf": text})) | {"revision": revision}}

    serve()
    source = {"sourceRef": {"apiVersion": flux.api_version, "kind": flux.name, "name": "repo"}, "dir": "infra/"}
    bare.stack(**NO_GIT, fluxSource=source, destroyOnFinalize=True)
    assert "does not exist" in bare.condition("Stalled", "SourceUnavailable").message
    bare.create(flux, "repo", status=publish("first", PROBE))
    bare.ended()
    bare.patch(flux, "repo", status=(second := publish("second", PROBE.replace("$WORD", "new-$WORD"))))
    bare.until(lambda: ran_at(bare) == "second")
    bare.delete(flux, "repo")
    bare.delete(STACK)
    bare.until(lambda: "restore it" in bare.condition("Stalled", "SourceUnavailable").message)
    bare.create(flux, "repo", status=second)
    bare.gone(STACK)
    assert bare.runs() == ["one", "new-one", "destroyed"]


def test_a_program_is_followed_and_pulumi_destroys_without_it(live):
    (recorder := live.folder / "pulumi").write_text(RECORDER)
    recorder.chmod(0o755)
    env = {"PATH": f"{live.folder}:{os.defpath}", "RUNS": str(live.folder / "runs")}
    live.create(PROGRAM, "web", program={"outputs": {"word": "first"}})
    live.stack(
        **NO_GIT,
        config=None,
        programRef={"name": "web"},
        envRefs={name: {"type": "Literal", "literal": {"value": value}} for name, value in env.items()},
        destroyOnFinalize=True,
        annotations={names.POLL_EVERY: "1h"},
    )
    assert live.ended()["projectInfo"] == {"name": "web", "runtime": "yaml"}
    live.patch(PROGRAM, "web", program={"outputs": {"word": "second"}})
    live.until(lambda: ran_at(live).startswith("2@"))
    live.delete(PROGRAM, "web")
    live.delete(STACK)
    live.gone(STACK)
    live.gone(WORKSPACE)
    first, second, last = live.runs()
    assert ("first" in first, "second" in second) == (True, True)
    assert (last.startswith("destroy"), "web" in last, "outputs" in last) == (True, True, False)
