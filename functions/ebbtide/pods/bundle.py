"""The agent as a folder that runs in any image: with tini, Python, and its own loader and C library."""

IN_IMAGE = "/opt/agent"
IN_POD = "/share/agent"


def python(folder: str) -> list[str]:
    """Flags do all the work, as variables would reach the engine. `-I` ignores the user's PYTHON* variables."""
    loader = [f"{folder}/ld.so", "--inhibit-cache", "--library-path", f"{folder}/lib"]
    return [*loader, f"{folder}/bin/python", "-ISB", "-Xutf8"]


def command(folder: str) -> list[str]:
    """With `-s`, tini also reaps in a pod that shares its process namespace."""
    return [f"{folder}/tini", "-s", "--", *python(folder), "-m", "ebbtide.agent.bundled"]
