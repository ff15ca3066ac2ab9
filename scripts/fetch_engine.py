"""Installs packages of conda-forge for an image: `fetch_engine.py FOLDER PACKAGE...`."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def fetch(folder: str, packages: list[str]) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
