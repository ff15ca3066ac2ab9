"""Builds the zip for Lambda, for the Python that runs this. Run `uv run scripts/build_lambda.py [FOLDER]`."""

import compileall
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from py_compile import PycInvalidationMode

ROOT = Path(__file__).parents[1]
PYTHON = "{}.{}".format(*sys.version_info)
ARCHITECTURE, CPU = ("arm64", "aarch64") if platform.machine() in ("arm64", "aarch64") else ("x86_64", "x86_64")
# Lambda runs Python 3.11 on Amazon Linux 2, with glibc 2.26, and later ones on Amazon Linux 2023.
WHEELS = f"{CPU}-manylinux_{'2_17' if PYTHON == '3.11' else '2_34'}"
MB = 2**20
MAX_ZIPPED, MAX_UNPACKED = 50 * MB, 250 * MB

#: What is removed, and the names among that which stay.
UNUSED = {
    "bin": (),
    **{f"ebbtide/{package}": () for package in ("agent", "cli", "dashboard", "dev", "install")},
    "boto3/data/*/": (),
    "botocore/data/*/": ("secretsmanager", "sqs", "sts"),
    "kubernetes/aio": (),
    "kubernetes/client/api/*": ("__init__.py",),
    "kubernetes/client/models/*": ("__init__.py",),
}


def install(folder: Path) -> None:
    # Only the asynchronous Kubernetes client uses aiohttp.
    export = ["uv", "export", "--quiet", "--locked", "--only-group=lambda", "--prune=aiohttp", "--prune=aiohttp-retry"]
    pins = subprocess.check_output(export, cwd=ROOT)
    target = [f"--target={folder}", f"--python={sys.executable}", f"--python-platform={WHEELS}"]
    exactly = ["--no-deps", "--require-hashes", "--only-binary=:all:", "--requirements=-"]
    subprocess.run(["uv", "pip", "install", "--quiet", *target, *exactly], input=pins, check=True)
    shutil.copytree(ROOT / "functions/ebbtide", folder / "ebbtide", ignore=shutil.ignore_patterns("__pycache__"))


def prune(folder: Path) -> None:
    for pattern, kept in UNUSED.items():
        for path in [path for path in folder.glob(pattern) if path.name not in kept]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def compile_all(folder: Path) -> None:
    """Lambda cannot cache bytecode, and a zip loses the times by which Python would check it."""
    mode = PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(folder, ddir="/var/task", quiet=1, workers=0, invalidation_mode=mode):
        sys.exit("a module does not compile")


def pack(folder: Path, target: Path) -> str:
    """Times and modes are fixed, so that a build of the same source is no change to deploy."""
    with zipfile.ZipFile(target, "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            entry = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
        unpacked = sum(entry.file_size for entry in archive.infolist())
    zipped = target.stat().st_size
    sizes = f"{zipped / MB:.1f} MB, and {unpacked / MB:.1f} MB unpacked"
    if zipped > MAX_ZIPPED or unpacked > MAX_UNPACKED:
        target.unlink()
        sys.exit(f"the zip would have {sizes}; Lambda takes {MAX_ZIPPED // MB} MB and {MAX_UNPACKED // MB} MB")
    return sizes


def build(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        install(folder)
        prune(folder)
        compile_all(folder)
        sizes = pack(folder, out / "lambda.zip")
    # serverless.yml reads this, so the runtime always fits the wheels and the bytecode.
    (out / "lambda.json").write_text(json.dumps({"runtime": f"python{PYTHON}", "architecture": ARCHITECTURE}))
    print(f"{out / 'lambda.zip'} for python{PYTHON} on {ARCHITECTURE}: {sizes}")


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "dist")
