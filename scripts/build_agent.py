"""Assembles the agent's bundle from the Python that runs this. Run `uv run scripts/build_agent.py FOLDER`.

It needs glibc 2.34 or later, and Debian's binutils, ca-certificates and tini.
"""

import compileall
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import ebbtide
from ebbtide.pods import bundle

PACKAGES = (
    "bcrypt",
    "cachetools",
    "cffi",
    "cryptography",
    "dulwich",
    "paramiko",
    "pyjwt",
    "pynacl",
    "pyyaml",
    "typing-extensions",
    "urllib3",
)
OURS = ("__init__.py", "agent", "common", "git", "kube", "pods", "resources")
#: Parts of the standard library that no agent uses.
UNUSED = re.compile(
    r"__pycache__|site-packages|config-.*|test|idlelib|tkinter|turtle.*|ensurepip|venv|lib2to3|distutils|unittest"
    r"|pydoc.*|doctest.py|pdb.py|asyncio|multiprocessing|sqlite3|dbm|curses|xml|xmlrpc|wsgiref"
    r"|(_test|_ctypes_test|xx|_xx|_tkinter|_sqlite3|_curses|readline|_g?dbm|nis|_crypt|_codecs_|_elementtree|pyexpat).*\.so"
)
# Run by the bundle itself, so that a missing module fails the build and not a user's run.
CHECK = """
import importlib, pkgutil, ebbtide.agent, ebbtide.git, jwt, yaml
assert jwt.algorithms.has_crypto
for package in (ebbtide.agent, ebbtide.git):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
"""


def copy(source: Path | str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_python(folder: Path, modules: Path) -> None:
    copy(sys.executable, folder / "bin/python")
    shutil.copytree(sysconfig.get_path("stdlib"), modules, ignore=lambda _, names: set(filter(UNUSED.fullmatch, names)))


def add_packages(modules: Path) -> None:
    for name in PACKAGES:
        for file in metadata.files(name) or ():
            if not {"..", "__pycache__", "tests", "sboms"} & set(file.parts) and file.suffix not in (
                ".pyi",
                ".h",
                ".c",
            ):
                copy(file.locate(), modules / file)
    source = Path(ebbtide.__file__).parent
    for file in source.rglob("*.py"):
        if file.relative_to(source).parts[0] in OURS:
            copy(file, modules / file.relative_to(source.parent))


def add_libraries(folder: Path) -> None:
    """All that the programs link to, down to the loader. Threads load libgcc_s by themselves."""
    listing = subprocess.check_output(["ldd", sys.executable, *folder.rglob("*.so")], text=True)
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listing)):
        copy(path, folder / "lib" / name)
    copy(re.findall(r"^\s+(/\S+/ld-\S+)", listing, re.MULTILINE)[0], folder / "ld.so")


def shrink(folder: Path, modules: Path) -> None:
    """It is copied for each pod. Bytecode takes the place of the source."""
    programs = [folder / "bin/python", *folder.glob("lib/libpython*"), *modules.rglob("*.so")]
    subprocess.run(["strip", "--strip-unneeded", *programs], check=True)
    if not compileall.compile_dir(modules, ddir="", quiet=1, legacy=True, workers=0):
        sys.exit("a module does not compile")
    for source in modules.rglob("*.py"):
        source.unlink()


def build(folder: Path) -> None:
    modules = folder / "lib/python{}.{}".format(*sys.version_info)
    add_python(folder, modules)
    add_packages(modules)
    add_libraries(folder)
    shrink(folder, modules)
    copy("/usr/bin/tini-static", folder / "tini")
    copy("/etc/ssl/certs/ca-certificates.crt", folder / "ca-certificates.crt")
    subprocess.run(["chmod", "-R", "u+w,a+rX", folder], check=True)
    subprocess.run([*bundle.python(str(folder)), "-c", CHECK], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("usage: build_agent.py FOLDER, which must not exist yet")
    build(Path(sys.argv[1]).absolute())
