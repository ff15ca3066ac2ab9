"""Stacks whose source is another object: a Flux source or a Program."""

import hashlib
import io
import os
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from ebbtide.api import names
from ebbtide.api.kinds import PROGRAM, STACK, WORKSPACE
from ebbtide.api.objects import dig
from tests.support.commands import serving
from tests.support.world import PROBE

NO_GIT = {"projectRepo": None, "commit": None}
# It notes each destroy with the project that it found, and is no Pulumi.
RECORDER = """#!/bin/sh
case "$*" in
    version*) echo v3.202.0 ;;
    *"stack output"*) echo '{}' ;;
    up\\ *|destroy\\ *) { echo "$1"; cat Pulumi.yaml; } | tr -d '\\n' >> "$RUNS"; echo >> "$RUNS" ;;
esac
"""


@contextmanager
def artifacts(folder):
    def publish(revision, text):
        with tarfile.open(path := folder / f"{revision}.tar.gz", "w:gz") as archive:
            entry = tarfile.TarInfo("infra/main.tf")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
        url, checksum = f"http://127.0.0.1:{server.server_port}/{path.name}", hashlib.sha256(path.read_bytes())
        return {"artifact": {"revision": revision, "url": url, "digest": f"sha256:{checksum.hexdigest()}"}}

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield publish
        server.shutdown()


def ran_at(world):
    return dig(world.get(STACK), "status", "lastUpdate", "lastSuccessfulCommit") or ""


def test_a_flux_source_is_followed_and_opentofu_needs_it_to_destroy(bare, keep, flux):
    publish = keep(artifacts(bare.folder))
    keep(serving(bare.site.account, bare.folder, "--local-node", "--concerns=stack,workspace", "--sweep-interval=1h"))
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
