"""A Stack of the example `notes`. What it has made is counted in the cluster, never in its state."""

import json
import re
import shutil
import signal
from pathlib import Path

from ebbtide.dev import processes, tools
from ebbtide.kube.kinds import CONFIG_MAP, POD, SECRET
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK
from ebbtide.resources.stack.view import StackView

EXAMPLES = Path(__file__).parents[3] / "examples"
PROJECT = (EXAMPLES / "projects/notes/main.tf").read_text()
STATE = names.state_secret("app", "dev")


def mirror(folder):
    """Puts the provider where OpenTofu looks for it in a filesystem mirror."""
    (provider,) = tools.fetch(["terraform-provider-kubernetes 3.*"]).parent.glob("plugins/*/hashicorp/kubernetes/*/*")
    shutil.copytree(provider, folder / "registry.opentofu.org" / Path(*provider.parts[-4:]))


class InCluster:
    def __init__(self, world):
        self._world, self.files, self.env = world, {}, {}

    def read(self):
        return self._world.cli("state", "pull", "app").stdout.encode()

    def write(self, state):
        (file := self._world.folder / "backup.tfstate").write_bytes(state)
        self._world.cli("state", "push", "app", file, "--force")

    def erase(self):
        self._world.patch(SECRET, STATE, metadata={"finalizers": None})
        self._world.delete(SECRET, STATE)


class Bucket:
    KEY = "env:/dev/notes.tfstate"

    def __init__(self, world, moto):
        self.s3, self.name, self.env = moto.client("s3"), world.namespace, moto.env
        self.s3.create_bucket(Bucket=self.name)
        self.files = self.backend("notes.tfstate")

    def backend(self, key):
        settings = {"bucket": self.name, "key": key, "use_lockfile": True, "use_path_style": True}
        return {"backend.tf.json": json.dumps({"terraform": {"backend": {"s3": settings}}})}

    def read(self, key=KEY):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def write(self, state, key=KEY):
        self.s3.put_object(Bucket=self.name, Key=key, Body=state)

    def erase(self):
        self.s3.delete_object(Bucket=self.name, Key=self.KEY)

    def is_locked(self):
        return any(each["Key"].endswith(".tflock") for each in self.s3.list_objects(Bucket=self.name)["Contents"])


class Notes:
    def __init__(self, world, cli_config, backend):
        self.world, self.backend = world, backend
        self.env = {"TF_CLI_CONFIG_FILE": str(cli_config), "KUBE_CONFIG_PATH": str(world.site.cluster.kubeconfig)}
        self.env |= backend.env
        self.pause = f"touch {world.folder}/paused; while test -e {world.folder}/hold; do sleep 0.1; done"
        world.commit = world.repository.commit({"main.tf": PROJECT} | backend.files)

    def spec(self, **config):
        return {
            "projectRepo": self.world.repository.url,
            "commit": self.world.commit,
            "config": {"folder": None, "word": None, "namespace": self.world.namespace, "pause": self.pause} | config,
            "envRefs": {name: {"type": "Literal", "literal": {"value": value}} for name, value in self.env.items()},
        }

    def start(self, **spec):
        self.world.stack(**self.spec() | spec)

    def applied(self, **spec):
        self.start(**spec)
        return self.world.ended()

    def commit(self, files):
        self.world.commit = self.world.repository.commit(files)
        self.world.patch(STACK, spec={"commit": self.world.commit})

    def configure(self, **config):
        self.world.patch(STACK, spec={"config": config})

    def made(self):
        """The text of each note that exists."""
        return sorted(each["data"]["text"] for each in self.world.all(CONFIG_MAP))

    def until_paused(self):
        self.world.until((self.world.folder / "paused").exists)


def stalled(world, reason, name="app"):
    """The message, once a run of the present spec and request has failed so."""
    world.ended("failed", name)
    return world.condition("Stalled", reason, name).message


def accept(world, name="app"):
    world.cli("accept", name, StackView(world.get(STACK, name)).finding.id)


def import_blocks(text):
    return "\n".join(re.findall(r"^import \{\n.*\n.*\n\}$", text, re.MULTILINE))


def kill(world, program=None, name="app", number=signal.SIGKILL):
    """The pod's processes that run this program, or all of them."""
    found = processes.with_variable(f"POD_UID={world.pod(name)['metadata']['uid']}")
    chosen = [pid for pid in found if program is None or _program_of(pid).startswith(program)]
    assert chosen
    for pid in chosen:
        processes.send(pid, number)
    return chosen


def lose_node(world):
    """The pod goes with its disk, and its processes get no chance to report anything."""
    frozen = kill(world, number=signal.SIGSTOP)
    world.delete(POD, "app" + names.POD_SUFFIX)
    for pid in frozen:
        processes.send(pid, signal.SIGKILL)


def _program_of(pid):
    try:
        return Path(f"/proc/{pid}/exe").readlink().name
    except OSError:
        return ""
