"""Private namespaces and cgroups, in which a kubelet can neither reach a network nor change the machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from ebbtide.common.quantities import parse_quantity
from ebbtide.dev import tools
from tests.support.node import ADDRESS, DISK, FOLDER_VARIABLE, daemons, images
from tests.support.waiting import until

DISK_SIZE, EVICT_BELOW = "2Gi", "256Mi"
_CGROUPS = Path("/sys/fs/cgroup")
_PACKAGES = {
    "containerd": "containerd",
    "runc": "runc",
    "/usr/lib/cni/ptp": "containernetworking-plugins",
    "busybox": "busybox-static",
    "tini-static": "tini",
    "ip": "iproute2",
    "mkfs.ext4": "e2fsprogs",
    "git": "git",
    "strip": "binutils",
    "openssl": "openssl",
}
# A kubelet sets each of these unless it reads that value.
_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def obstacle():
    """Why this machine cannot host a node, if it cannot."""
    if sys.platform != "linux" or os.geteuid():
        return "a kubelet needs root on Linux"
    if missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
        return f"a node needs Debian's {', '.join(missing)}"
    if not os.access(_CGROUPS / "memory/memory.stat", os.R_OK) or not os.access(_CGROUPS / "memory", os.W_OK):
        return "the node needs a writable cgroup v1"
    if not Path("/dev/loop-control").exists():
        return "the node's disk needs a loop device"
    if subprocess.call(["unshare", "--mount", "--net", "true"], stderr=subprocess.DEVNULL):
        return "this root may not make namespaces"
    return None


def run(command, disk=DISK_SIZE, evict_below=EVICT_BELOW, shipped=()):
    """Gives the command's exit code, once nothing of the node is left. With `shipped` images, nothing is installed."""
    tools.fetch()
    archives = [images.busybox(), *shipped] if shipped else images.build_all()
    order = json.dumps([command, disk, evict_below, list(map(str, archives)), not shipped])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="node-") as folder, _cgroups(Path(folder).name) as join:
        spaces = ["--mount", "--net", "--uts", "--ipc", "--cgroup", "--pid", "--mount-proc", "--kill-child"]
        argv = ["unshare", *spaces, "tini-static", "--", sys.executable, "-m", __name__, order]
        env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        return subprocess.call(argv, env=env | {FOLDER_VARIABLE: folder}, preexec_fn=join)


def _hierarchies():
    """This process's cgroup for each set of controllers."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in rows if controllers and "=" not in controllers}


@contextmanager
def _cgroups(name):
    """Below our own, so that the machine's limits hold for pods too. Gives a function that enters them."""
    groups = [_CGROUPS / controllers / path / name for controllers, path in _hierarchies().items()]
    try:
        for group in groups:
            group.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (group / setting).exists():
                    (group / setting).write_text((group.parent / setting).read_text())
            if (weight := group / "cpu.shares").exists():
                weight.write_text(str(8 * 1024))  # Or all its processes together would count as one.
        yield lambda: [(group / "cgroup.procs").write_text("0") for group in groups]
    finally:
        until(lambda: all(map(_remove, groups)))


def _remove(group):
    for folder, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):  # Busy, until its last process has ended.
            Path(folder).rmdir()
    return not group.exists()


def _do(*argv):
    subprocess.run(argv, check=True)


def _furnish(folder, disk_size):
    """Inside the namespaces, so all of it goes with the last process."""
    _do("ip", "link", "set", "lo", "up")
    _do("ip", "address", "add", ADDRESS, "dev", "lo")

    _do("umount", "--recursive", _CGROUPS)
    for place in (_CGROUPS, "/run"):
        _do("mount", "--types=tmpfs", "tmpfs", place)
    for controllers in _hierarchies():
        _do("mount", "--mkdir", "--types=cgroup", f"--options={controllers}", "cgroup", _CGROUPS / controllers)

    for part in ("kernel", "vm"):
        _do("mount", "--bind", "--read-only", f"/proc/sys/{part}", f"/proc/sys/{part}")
    for name, value in _SYSCTLS.items():
        (stand_in := folder / Path(name).name).write_text(str(value))
        _do("mount", "--bind", stand_in, f"/proc/sys/{name}")

    for part in ("upper", "work"):
        (folder / part).mkdir()
    layers = f"lowerdir=/var/lib,upperdir={folder}/upper,workdir={folder}/work"
    _do("mount", "--types=overlay", f"--options={layers}", "overlay", "/var/lib")

    with (disk := folder / "disk").open("w") as file:
        file.truncate(int(parse_quantity(disk_size)))
    _do("mkfs.ext4", "-q", "-m0", "-O^has_journal", disk)
    _do("mount", "--mkdir", "--make-shared", "--options=loop,nobarrier", disk, DISK)
    (DISK / "log").mkdir()
    _do("mount", "--bind", DISK / "log", "/var/log")


def _inside(command, disk_size, evict_below, archives, installed):
    folder = Path(os.environ[FOLDER_VARIABLE])
    _furnish(folder, disk_size)
    with daemons.running(folder, evict_below, archives, installed):
        return subprocess.call(command, env=os.environ | {"KUBECONFIG": str(folder / "kubeconfig")})


if __name__ == "__main__":
    sys.exit(_inside(*json.loads(sys.argv[1])))
