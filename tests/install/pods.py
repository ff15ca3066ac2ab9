"""Renders and applies our manifests, and runs the container of a workload as a local process."""

import json
import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import urllib3
import yaml

from ebbtide.dev import tools
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import dig, secret_data
from ebbtide.pods import environment
from tests.support.commands import started
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"


def render(folder):
    """The objects of a kustomization, by kind and name."""
    text = subprocess.check_output([tools.fetch() / "kubectl", "kustomize", folder], text=True)
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(text)}


def overlay(folder, base, *components, **fields):
    """Renders a kustomization such as a user writes."""
    paths = [os.path.relpath(INFRA / part, folder) for part in (base, *components)]
    (folder / "kustomization.yaml").write_text(json.dumps({"resources": paths[:1], "components": paths[1:], **fields}))
    return render(folder)


def of_kind(objects, kind):
    return {name: obj for (its_kind, name), obj in objects.items() if its_kind == kind}


def apply(site, objects, *flags, code=0):
    """Unknown fields and warnings, such as those of Pod Security, are errors. Gives what kubectl complained of."""
    where = [f"--kubeconfig={site.cluster.kubeconfig}", f"--cache-dir={site.cluster.folder}/kubectl"]
    command = [tools.fetch() / "kubectl", *where, "apply", "--server-side", "--force-conflicts", "-f", "-"]
    strictly = ["--validate=strict", "--warnings-as-errors"]
    text = yaml.safe_dump_all(objects)
    done = subprocess.run([*command, *strictly, *flags], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done.stderr


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    (only,) = pod_spec(workload)["containers"]
    return only


@contextmanager
def pod_of(site, workload, *, moved=None, port=0):
    """Gives the process once its probes pass. It has the manifest's account, arguments, variables and volumes.

    `moved` says where else the addresses in its arguments are on this machine.
    """
    namespace, spec, main = workload["metadata"]["namespace"], pod_spec(workload), container(workload)
    (folder := site.cluster.folder / f"{workload['metadata']['name']}-{uuid.uuid4().hex[:6]}").mkdir()
    moved = {"0.0.0.0": "127.0.0.1"} | (moved or {})
    for mount in main.get("volumeMounts", ()):
        (volume,) = (volume for volume in spec["volumes"] if volume["name"] == mount["name"])
        moved[mount["mountPath"]] = str(_mount(site, workload, volume, folder / mount["name"]))

    def here(text):
        for there, local in moved.items():
            text = text.replace(there, local)
        return text

    fields = {each["name"]: dig(each, "valueFrom", "fieldRef", "fieldPath") for each in main.get("env", ())}
    downward = {name: dig(workload, *path.split(".")) for name, path in fields.items() if path}
    env = {name: here(text) for name, text in environment.resolve(site.admin, namespace, main, downward).values.items()}
    # A home in which nothing can be made stands for the read-only root file system.
    env |= {"HOME": os.devnull, "PORT": str(port)}
    if spec.get("automountServiceAccountToken", True):
        env["KUBECONFIG"] = str(site.account_of(spec["serviceAccountName"], namespace))
    args = [here(arg) for arg in main["args"] if not arg.startswith("--port=")]
    with started(folder, *args, env=env) as pod:
        until(lambda: pod.process.poll() is not None or pod.lines("listening"), pod.log.read_text)
        assert pod.process.poll() is None, pod.log.read_text()
        pod.url = pod.lines("listening")[0]["url"]
        for probe in main.keys() & {"livenessProbe", "readinessProbe"}:
            until(lambda probe=probe: _passes(site, pod, main[probe]["httpGet"]), pod.log.read_text)
        yield pod


def _mount(site, workload, volume, folder):
    namespace = workload["metadata"]["namespace"]
    folder.mkdir()
    if name := dig(volume, "secret", "secretName"):
        for key, value in secret_data(site.admin.get(SECRET.ref(namespace, name))).items():
            (folder / key).write_bytes(value)
    for source in dig(volume, "projected", "sources") or ():
        wanted, account = source["serviceAccountToken"], pod_spec(workload)["serviceAccountName"]
        (folder / wanted["path"]).write_text(site.token_of(account, namespace, audiences=[wanted["audience"]]))
    return folder


def _passes(site, pod, probe):
    url = f"{probe.get('scheme', 'HTTP').lower()}://{pod.url.partition('://')[2]}{probe['path']}"
    with urllib3.PoolManager(ca_certs=str(site.cluster.ca_file), retries=False, timeout=60) as pool:
        return pool.request("GET", url).status == 200
