"""etcd, Kubernetes and OpenTofu from conda-forge, fetched once into the user's cache."""

import asyncio
import fcntl
import sys
from collections.abc import Sequence
from pathlib import Path

from ebbtide.common.errors import EbbtideError
from ebbtide.common.folders import cache_folder
from ebbtide.kube.objects import digest

PACKAGES = ("etcd 3.*", "kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "opentofu 1.11.*")


def folder(packages: Sequence[str] = PACKAGES) -> Path:
    """Where the programs are, once fetched."""
    return cache_folder() / f"tools-{digest(packages, length=8)}" / "bin"


def fetch(packages: Sequence[str] = PACKAGES) -> Path:
    if sys.platform != "linux":
        raise EbbtideError("the embedded cluster runs on Linux only")
    prefix = folder(packages).parent
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (complete := prefix / ".complete").exists():
            print(
                f"Fetching {', '.join(package.split()[0] for package in packages)} from conda-forge into {prefix}",
                file=sys.stderr,
            )
            try:
                asyncio.run(_install(packages, prefix))
            except Exception as error:  # The library's errors have no common base.
                raise EbbtideError(f"could not fetch the embedded cluster from conda-forge: {error}") from None
            complete.touch()
    return folder(packages)


async def _install(packages: Sequence[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    cache = cache_folder() / "conda"
    gateway = Gateway(cache_dir=cache / "index", show_progress=True)
    records = await solve(["conda-forge"], packages, gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache / "packages", execute_link_scripts=False, show_progress=True)
