"""History from a real Prometheus, which is filled through its remote-write API."""

import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3
import yaml

from ebbtide.dev import tools
from ebbtide.recommender.amounts import from_quantities
from ebbtide.resources.sizing.workloads import DEPLOYMENT
from tests.controllers.sizing.fleet import deployment_spec
from tests.support.waiting import until

HOURS, GI = 48, 2**30


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(field, data):
    return bytes([field << 3 | 2]) + varint(len(data)) + data


def series(labels, points):
    """A TimeSeries in protobuf."""
    names = [nested(1, nested(1, key.encode()) + nested(2, value.encode())) for key, value in sorted(labels.items())]
    samples = [nested(2, b"\x09" + struct.pack("<d", value) + b"\x10" + varint(at * 1000)) for at, value in points]
    return nested(1, b"".join(names + samples))


def pod_series(namespace, pod, app, hours, cores, memory):
    start = int(time.time()) - HOURS * 3600
    times = range(start + hours[0] * 3600, start + hours[1] * 3600 + 1, 300)
    where = {"job": "kubernetes-cadvisor", "namespace": namespace, "pod": pod}
    labels = {"kubernetes_namespace": namespace, "kubernetes_pod_name": pod, "pod_label_app": app}
    yield series({"__name__": "up", "job": "kubernetes-pods"} | labels, [(at, 1) for at in times])
    for container in ({"container": "main"}, {"container": "POD"}, {}):
        seconds = [(at, (at - start) * cores) for at in times]
        yield series({"__name__": "container_cpu_usage_seconds_total"} | where | container, seconds)
        # The peak lasts for one scrape, and so lies between two steps of a query.
        used = [(at, memory if at == times[5] else 10**7) for at in times]
        yield series({"__name__": "container_memory_working_set_bytes"} | where | container, used)


@contextmanager
def listening(tmp_path, *more):
    (tmp_path / "prometheus.yml").write_text("{}")
    flags = "--web.listen-address=127.0.0.1:0", "--web.enable-remote-write-receiver", *more
    argv, log = [tools.fetch(["prometheus 2.*"]) / "prometheus", *flags], tmp_path / "log"
    with log.open("w") as file, subprocess.Popen(argv, cwd=tmp_path, stderr=file) as process:
        try:
            until(lambda: "ready to receive" in log.read_text(), log.read_text)
            yield f"127.0.0.1:{listening_port(process.pid)}"
        finally:
            process.kill()


@pytest.fixture
def prometheus(tmp_path):
    with listening(tmp_path) as address:
        yield f"http://{address}"


def listening_port(pid):
    sockets = {link.readlink().name for link in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()]
    return next(int(row[1].split(":")[1], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets)


def fill(prometheus, *all_series, **tls):
    body = b"".join(all_series)
    as_snappy = varint(len(body)) + b"\xfc" + struct.pack("<I", len(body) - 1) + body  # One literal.
    with urllib3.PoolManager(**tls) as pool:
        assert pool.request("POST", f"{prometheus}/api/v1/write", body=as_snappy, timeout=60).status == 204


def test_the_command_advises_a_workload_or_a_namespace_with_no_vpa(bare, prometheus):
    for name in ("web", "web-bdfgh", "idle"):
        bare.create(DEPLOYMENT, name, spec=deployment_spec(name, ["main"]))
    fill(
        prometheus,
        *pod_series(bare.namespace, "web-6d5f8b9c7-x2k4q", "web", (0, 24), 0.5, 3 * GI),
        *pod_series(bare.namespace, "web-7f6c9d8b5-m8zvt", "web", (24, HOURS), 0.5, GI),
        *pod_series(bare.namespace, "web-bdfgh-7f6c9d8b5-m8zvt", "other", (0, HOURS), 2, 9 * GI),
    )
    command = "recommend", f"--prometheus-address={prometheus}", "--history-resolution=15m"
    done = bare.cli(*command, "deploy/web", "--patch")
    patch = yaml.safe_load(done.stdout)
    assert (patch["kind"], patch["metadata"]["name"], done.stderr) == ("Deployment", "web", "")
    requests = from_quantities(patch["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"])
    assert (requests["cpu"], 3 * GI < requests["memory"] < 4 * GI) == (600, True)
    table = bare.cli(*command).stdout
    assert ("web-bdfgh" in table, "1d23h" in table or " 2d " in table, "has no samples" in table) == (True, True, True)
    assert "did you mean deployment/web?" in bare.cli(*command, "deployment/wbe", code=1).stderr
    assert "--prometheus-cadvisor-job-name" in bare.cli(*command, "--prometheus-cadvisor-job-name=x", code=1).stderr


@pytest.mark.long
def test_over_tls_the_certificate_must_be_trusted_or_the_check_turned_off(bare, keep, monkeypatch):
    cert = bare.site.cluster.ca_file
    tls = {"cert_file": str(cert), "key_file": str(cert.with_suffix(".key"))}
    (bare.folder / "web.yml").write_text(yaml.safe_dump({"tls_server_config": tls}))
    url = f"https://{keep(listening(bare.folder, '--web.config.file=web.yml'))}"
    bare.create(DEPLOYMENT, "web", spec=deployment_spec("web", ["main"]))
    fill(url, *pod_series(bare.namespace, "web-6d5f8b9c7-x2k4q", "web", (0, HOURS), 0.5, GI), ca_certs=str(cert))
    command = "recommend", f"--prometheus-address={url}", "--history-resolution=15m", "--patch"
    assert "certificate verify failed" in bare.cli(*command, code=1).stderr
    unchecked = bare.cli(*command, "--prometheus-insecure")
    monkeypatch.setenv("SSL_CERT_FILE", str(cert))
    trusted = bare.cli(*command)
    assert ("cpu: 600m" in trusted.stdout, trusted.stderr) == (True, "")
    assert (unchecked.stdout, unchecked.stderr) == (trusted.stdout, "")


def test_history_comes_from_prometheus_once_and_nothing_is_written_without_it(fleet, bare, prometheus):
    fill(
        prometheus,
        *pod_series(bare.namespace, "former", "app", (0, 24), 0.5, 3 * GI),
        *pod_series(bare.namespace, "app", "unlabelled", (24, HOURS), 0.5, GI),
        *pod_series(bare.namespace, "stranger", "other", (0, HOURS), 9, 9 * GI),
        *pod_series("elsewhere", "app", "app", (0, HOURS), 9, 9 * GI),
    )
    fleet.add()
    fleet.use(60)

    fleet.restart(storage="prometheus", prometheus_address=f"{prometheus}/wrong")
    fleet.run_pass()
    assert (fleet.histories(), fleet.recommended()) == (None, {})
    assert "answered 404" in fleet.condition("FetchingHistory").message

    fleet.restart(storage="prometheus", prometheus_address=prometheus)
    fleet.run_pass()
    (history,) = fleet.histories().values()
    target = from_quantities(fleet.recommended()["main"])
    assert (target["cpu"], fleet.condition("FetchingHistory")) == (587, None)
    assert 3 * GI < target["memory"] < 4 * GI
    assert HOURS <= history.count <= HOURS + 2

    fleet.restart(storage="prometheus", prometheus_address=f"{prometheus}/wrong")
    fleet.use(61)
    fleet.run_pass()
    assert fleet.histories()["main"].count == history.count + 1
