"""The `ebbtide` command, run as a user would."""

import json
import subprocess
import sys
import uuid
from contextlib import contextmanager

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from ebbtide.dev import tools
from tests.support.waiting import until

EBBTIDE = [sys.executable, "-m", "ebbtide"]


def ebbtide(*args, code=0, **options):
    done = subprocess.run([*EBBTIDE, *map(str, args)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def kubectl(site, *args, manifest=None):
    """What it says if it fails, or else nothing."""
    cluster = site.cluster
    argv = [tools.folder() / "kubectl", f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={cluster.folder}/kubectl"]
    done = subprocess.run([*argv, *args], input=json.dumps(manifest), capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else ""


class Daemon:
    def __init__(self, process, log):
        self.process, self.log, self.url = process, log, ""

    def lines(self, message=None):
        whole = self.log.read_text().rpartition("\n")[0].splitlines()
        return [line for line in map(json.loads, whole) if message in (None, line["message"])]

    def post(self, body, headers, path="/"):
        return urllib3.request("POST", self.url + path, body=body, headers=headers, retries=False, timeout=60)

    def get(self, path):
        return urllib3.request("GET", self.url + path, retries=False, timeout=60)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").data.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def started(folder, *args, **options):
    log = folder / f"{args[0]}-{uuid.uuid4().hex[:6]}.log"
    with log.open("w") as file, subprocess.Popen([*EBBTIDE, *map(str, args)], stderr=file, **options) as process:
        try:
            yield Daemon(process, log)
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def serving(kubeconfig, folder, *flags):
    common = [f"--kubeconfig={kubeconfig}", f"--queue=sqlite:///{folder}/queue.db", "--port=0"]
    with started(folder, "serve", *common, *flags) as server:
        server.url = until(lambda: server.lines("listening"), server.log.read_text)[0]["url"]
        yield server
