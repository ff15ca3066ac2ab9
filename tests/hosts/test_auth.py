"""Who may send events, and what an unready host answers."""

import json
import socket

import pytest

from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.runtime import events
from ebbtide.runtime.hints import Changed, Resync, Wake
from ebbtide.runtime.queues import open_queue
from tests.support.commands import ebbtide, serving, started
from tests.support.proxy import Answer
from tests.support.waiting import stays

QUIET = ("--no-watch", "--no-pump", "--no-sweep")


@pytest.fixture
def closed_port():
    """Held without listening, or a server that asks for any port could be given this one."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def send(server, event, token=None, path="/"):
    headers = {"Content-Type": events.STRUCTURED} | ({"Authorization": f"Bearer {token}"} if token else {})
    return server.post(events.to_json(event), headers, path)


def about(world):
    return Changed.of(STACK.ref(world.namespace, "app")).event()


def test_a_bearer_token_is_demanded_and_can_be_rotated(bare, keep):
    (file := bare.folder / "token").write_text("\ufefffirst-token\r\n")
    server = keep(serving(bare.site.account, bare.folder, *QUIET, f"--auth-token-file={file}"))
    bare.stack()
    for path in ("/", "/dead-letters"):
        assert [send(server, about(bare), token, path).status for token in (None, "wrong")] == [401, 401]
    assert (bare.get(WORKSPACE), server.get("/readyz").status) == (None, 200)
    file.write_text("second-token")
    assert [send(server, about(bare), token).status for token in ("first-token", "second-token")] == [401, 204]
    assert "-token" not in server.log.read_text()


def test_an_oidc_token_counts_only_for_our_audience_and_a_named_account(bare, keep):
    flags = ["--oidc-audience=ebbtide", "--oidc-subjects=system:serviceaccount:ebbtide-system:*-forwarder"]
    server = keep(serving(bare.site.account_of("ebbtide-stack"), bare.folder, *QUIET, "--concerns=stack", *flags))
    tokens = [
        bare.site.token_of("ebbtide-forwarder", audiences=["ebbtide"]),
        bare.site.token_of("ebbtide-forwarder", audiences=["another"]),
        bare.site.token_of("ebbtide-forwarder"),
        bare.site.token_of("ebbtide-cleanup", audiences=["ebbtide"]),
        bare.site.cluster.token,
        "not.a.token",
    ]
    assert [send(server, about(bare), token).status for token in tokens] == [204, 401, 401, 401, 401, 401]
    assert "ebbtide-cleanup is not among --oidc-subjects" in server.log.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--oidc-audience=ebbtide"], "--oidc-subjects"),
        (["--oidc-audience=ebbtide", "--oidc-subjects=team:sender"], "system:serviceaccount:NAMESPACE:NAME"),
        (["--auth-token-file=absent"], "--auth-token-file absent: No such file"),
        (["--concerns=stak"], "there is no stak"),
        (["--concerns=cleanup", "--watch-namespace=team"], "whole cluster"),
    ],
)
def test_a_missing_or_clashing_setting_is_one_line(bare, flags, cause):
    said = ebbtide("serve", "--port=0", f"--kubeconfig={bare.site.account}", *flags, code=2).stderr
    assert (cause in said, said.count("\n")) == (True, 1), said


def test_a_queue_that_cannot_be_reached_is_one_line_and_acknowledges_nothing(bare, keep, closed_port):
    url = f"postgresql://ebbtide:hunter2@127.0.0.1:{closed_port}/markers"
    server = keep(serving(bare.site.account, bare.folder, "--no-watch", "--no-sweep", f"--queue={url}"))
    bare.stack()
    assert server.get("/readyz").status == 503
    stays(lambda: len(server.lines()) <= 2, seconds=3)
    assert send(server, events.new("dev.ebbtide.sweep.v1", {})).status == 503
    assert "hunter2" not in server.log.read_text() + server.get("/readyz").data.decode()


def test_a_missing_crd_is_one_line_and_acknowledges_nothing(bare, proxy, keep):
    proxy.intercept = lambda request: Answer(404) if request.path.startswith("/apis/pulumi.com") else None
    server = keep(serving(proxy.kubeconfig, bare.folder, "--sweep-interval=0.2"))
    ready = server.get("/readyz")
    assert (ready.status, "ebbtide install" in ready.data.decode()) == (503, True)

    def complaints():
        return [line["message"] for line in server.lines() if line["level"] != "info"]

    bare.until(complaints)
    stays(lambda: len(complaints()) == 1)
    assert send(server, about(bare)).status == 503


def test_a_chain_of_markers_ends_at_the_bound(bare, keep):
    server = keep(serving(bare.site.account, bare.folder, *QUIET, "--max-hops=5"))
    bare.stack()
    assert send(server, events.extended(events.new("dev.ebbtide.sweep.v1", {}), hops=5)).status == 204
    (entry,) = open_queue(f"sqlite:///{bare.folder}/queue.db").entries()
    marker = events.from_document(json.loads(entry.body))
    assert (marker.get_extension("hops"), marker.get_extension("concern")) == (6, "stack")
    assert (send(server, marker).status, bare.get(WORKSPACE)) == (400, None)


def test_a_marker_for_another_controller_is_not_acknowledged(bare, keep):
    server = keep(serving(bare.site.account, bare.folder, *QUIET, "--concerns=cleanup"))
    assert send(server, Wake("stack", bare.namespace, "app").event()).status == 503
    assert send(server, events.extended(Resync("Stack", "token").event(), concern="stack")).status == 503


def test_a_host_whose_watches_are_forbidden_is_not_ready(bare, keep):
    server = keep(serving(bare.site.account_of("ebbtide-stack"), bare.folder, "--concerns=stack"))
    bare.until(lambda: b"cannot watch" in server.get("/readyz").data)


def test_a_dead_letter_keeps_only_the_names_of_its_object(bare, keep):
    server = keep(serving(bare.site.account_of("ebbtide-dead-letters"), bare.folder, "--concerns=none"))
    event = events.new("dev.knative.apiserver.resource.add", bare.stack(config={"word": "not for the queue"}))
    assert send(server, events.extended(event, knativeerrorcode=503), path="/dead-letters").status == 204
    (entry,) = open_queue(f"sqlite:///{bare.folder}/queue.db").entries(dead=True)
    assert (json.loads(entry.body)["data"], "503" in entry.error) == (about(bare).get_data(), True)


def test_a_forwarder_is_not_ready_while_its_sink_is_down(bare, keep, closed_port):
    bare.stack()
    flags = [f"--kubeconfig={bare.site.account_of('ebbtide-forwarder')}", f"--sink=http://127.0.0.1:{closed_port}"]
    forwarder = keep(started(bare.folder, "forward", *flags, "--probes", "--port=0"))
    forwarder.url = bare.until(lambda: forwarder.lines("listening"))[0]["url"]
    bare.until(lambda: b"no answer from the sink" in forwarder.get("/readyz").data)
    assert send(forwarder, about(bare)).status == 404
