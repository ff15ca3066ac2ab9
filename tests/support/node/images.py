"""Container images, made without Docker and kept in the user's cache."""

import fcntl
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from ebbtide.common.folders import cache_folder
from ebbtide.dev import tools
from ebbtide.hosts.settings import AllSettings
from ebbtide.pods import bundle
from scripts import build_agent

#: Static busybox and nothing else. Without a command it sleeps.
BUSYBOX = "ebbtide.invalid/busybox:1"
#: A user's image: busybox and OpenTofu, with no Python, C library or account.
ENGINE = "ebbtide.invalid/engine:1"
#: That and the agent's bundle. The Dockerfile puts the same two on Debian.
WORKSPACE = AllSettings().workspace_image
_ROOT = Path(__file__).parents[3]
_KEEP_SECONDS = 3600


def build_all():
    """The archives that every node imports."""
    engine = [Path(shutil.which("busybox")), tools.folder() / "tofu"]
    source = [file for part in build_agent.OURS for file in sorted(_ROOT.glob(f"functions/ebbtide/{part}/**/*.py"))]
    agent = [Path(build_agent.__file__), Path(sys.executable), _ROOT / "uv.lock", *source]
    return [
        busybox(),
        _image(ENGINE, engine, _add_engine),
        _image(WORKSPACE, [*engine, *agent], _add_agent, User="1000:1000"),
    ]


def busybox():
    return _image(BUSYBOX, [Path(shutil.which("busybox"))], _add_busybox, Cmd=["sleep", "inf"])


def _add_agent(root):
    _add_engine(root)
    build_agent.build(root / bundle.IN_IMAGE.lstrip("/"))


def _add_engine(root):
    _add_busybox(root)
    shutil.copy(tools.folder() / "tofu", root / "bin")
    # It links to no library, but names a loader.
    headers = subprocess.check_output(
        ["readelf", "--program-headers", root / "bin/tofu"], text=True, stderr=subprocess.STDOUT
    )
    for loader in re.findall(r"interpreter: /(.*)]", headers):
        build_agent.copy(f"/{loader}", root / loader)


def _add_busybox(root):
    (root / "bin").mkdir()
    shutil.copy(shutil.which("busybox"), root / "bin")
    for applet in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)


def _image(name, inputs, fill, **config):
    """Built again only when one of the files in `inputs` has changed."""
    digest = hashlib.sha256(name.encode())
    for path in [Path(__file__), *inputs]:
        digest.update(path.read_bytes())
    (cache := cache_folder() / "images").mkdir(exist_ok=True)
    archive = cache / f"{digest.hexdigest()[:16]}.tar"
    with (cache / "lock").open("w") as lock, tempfile.TemporaryDirectory(dir=cache) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            (root := Path(scratch, "root")).mkdir()
            fill(root)
            _pack(name, root, {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]} | config).rename(archive)
            _forget_unused(cache)
        archive.touch()
    return archive


def _forget_unused(cache):
    for archive in cache.glob("*.tar"):
        if time.time() - archive.stat().st_mtime > _KEEP_SECONDS:
            archive.unlink()


def _pack(name, root, config):
    """In the format of `docker save`."""
    folder = root.parent
    with tarfile.open(folder / "layer.tar", "w") as layer:
        layer.add(root, ".")
    with (folder / "layer.tar").open("rb") as layer:
        layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.file_digest(layer, 'sha256').hexdigest()}"]}
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    described = {"os": "linux", "architecture": machine, "config": config, "rootfs": layers}
    (folder / "config.json").write_text(json.dumps(described))
    manifest = [{"RepoTags": [name], "Config": "config.json", "Layers": ["layer.tar"]}]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with tarfile.open(folder / "image.tar", "w") as archive:
        for part in ("manifest.json", "config.json", "layer.tar"):
            archive.add(folder / part, part)
    return folder / "image.tar"
