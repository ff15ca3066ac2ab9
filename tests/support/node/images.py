"""Container images, made without Docker and kept in the user's cache."""

import fcntl
import hashlib
import json
import platform
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from ebbtide.runtime.folders import cache_folder

#: Static busybox and nothing else. Without a command it sleeps.
BUSYBOX = "ebbtide.invalid/busybox:1"


def build_all():
    """The archives that every node imports."""
    busybox = Path(shutil.which("busybox"))
    return [_image(BUSYBOX, [busybox], add_busybox, Cmd=["sleep", "inf"])]


def add_busybox(root):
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
    with archive.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=cache) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            (root := Path(scratch, "root")).mkdir()
            fill(root)
            _pack(name, root, {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]} | config).rename(archive)
    return archive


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
