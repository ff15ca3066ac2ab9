"""The real Dockerfile, built by buildah on a base that debootstrap makes. Layers are kept in the user's cache."""

import shutil
import subprocess
import tarfile
import tempfile
from importlib.metadata import version
from io import BytesIO
from pathlib import Path

from ebbtide.common.folders import cache_folder
from tests.agent.state.notes import mirror

ROOT = Path(__file__).parents[2]
#: The commit that counts as the last release.
RELEASE = "a0ca6bd"
REGISTRY, VERSION = "ebbtide.invalid", version("ebbtide")
FUNCTIONS, WORKSPACE, PULUMI = (f"{REGISTRY}/ebbtide{each}" for each in ("", "-workspace", "-workspace-pulumi"))
#: As a team would build it: the workspace image, with the providers that it needs.
WITH_PROVIDER = f"{REGISTRY}/with-provider:{VERSION}"
_BASE, _WITH_PYTHON = "ebbtide.invalid/debian:bookworm", "ebbtide.invalid/python:3.11"
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


def obstacle():
    missing = [program for program in ("buildah", "debootstrap") if not shutil.which(program)]
    return missing and f"the images need Debian's {' and '.join(missing)}"


def build_all():
    """The archives."""
    _make_base()
    for name, target in ((FUNCTIONS, "functions"), (WORKSPACE, "workspace"), (PULUMI, "workspace-pulumi")):
        _build(f"{name}:{VERSION}", ROOT, f"--target={target}", f"--build-arg=BASE={_BASE}")
    with tempfile.TemporaryDirectory() as temporary:
        (providers := Path(temporary, "providers")).mkdir(mode=0o755)
        mirror(providers)
        _derive(
            WITH_PROVIDER, Path(temporary), f"FROM {WORKSPACE}:{VERSION}\nCOPY providers /usr/share/terraform/plugins"
        )
    if not _exists(f"{WORKSPACE}:old"):
        _build_release()
    new = [WITH_PROVIDER, *(f"{name}:{VERSION}" for name in (FUNCTIONS, WORKSPACE, PULUMI))]
    return list(map(_archive, [*new, f"{FUNCTIONS}:old", f"{WORKSPACE}:old"]))


def released(folder):
    """The files of the last release."""
    with tarfile.open(fileobj=BytesIO(subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT))) as files:
        files.extractall(folder, filter="data")
    return Path(folder)


def _build_release():
    """Its Dockerfile starts from an image that has `python`."""
    with tempfile.TemporaryDirectory() as temporary:
        install = "apt-get update && apt-get install --yes --no-install-recommends python3-venv python-is-python3"
        _derive(_WITH_PYTHON, Path(temporary), f"FROM {_BASE}\nRUN {install}")
        source = released(Path(temporary, "source"))
        for name, target in ((FUNCTIONS, "functions"), (WORKSPACE, "workspace")):
            _build(f"{name}:old", source, f"--target={target}", f"--build-arg=PYTHON={_WITH_PYTHON}")


def _make_base():
    """It trusts the authorities that this machine does, as a package mirror may need that."""
    if _exists(_BASE):
        return
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "root")
        subprocess.run(["debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root], check=True)
        shutil.rmtree(root / "var/cache/apt/archives")
        shutil.copytree(
            "/usr/local/share/ca-certificates", root / "usr/local/share/ca-certificates", dirs_exist_ok=True
        )
        steps = ["FROM scratch", "COPY root /", "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
        steps += [f"ENV PIP_CERT={_AUTHORITIES} SSL_CERT_FILE={_AUTHORITIES}", "RUN update-ca-certificates"]
        _derive(_BASE, Path(temporary), "\n".join(steps))


def _derive(name, folder, dockerfile):
    (folder / "infra").mkdir()
    (folder / "infra/Dockerfile").write_text(dockerfile)
    _build(name, folder)


def _build(name, folder, *flags):
    how = "--layers", "--isolation=chroot", "--pull-never", "--format=docker", f"--file={folder}/infra/Dockerfile"
    subprocess.run([*_buildah(), "build", *how, *flags, f"--tag={name}", folder], check=True)


def _exists(name):
    return _identity(name) != ""


def _identity(name):
    return subprocess.run(
        [*_buildah(), "images", "--quiet", name], capture_output=True, text=True, check=False
    ).stdout.strip()


def _archive(name):
    folder = cache_folder() / "buildah" / name.partition("/")[2].replace(":", "-")
    if not (archive := folder / f"{_identity(name)}.tar").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        subprocess.run([*_buildah(), "push", "--quiet", name, f"docker-archive:{folder}/partial:{name}"], check=True)
        (folder / "partial").rename(archive)
    return archive


def _buildah():
    folder = cache_folder() / "buildah"
    return ["buildah", f"--root={folder}/storage", f"--runroot={folder}/run"]
