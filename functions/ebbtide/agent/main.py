"""Starts the agent from the environment of its pod."""

import os
import signal
import sys
from pathlib import Path

import urllib3

from ebbtide.agent.loop import Agent
from ebbtide.agent.process.supervisor import Supervisor
from ebbtide.common import logs
from ebbtide.kube.client import Connection, Kube
from ebbtide.resources.kinds import WORKSPACE

_AS_WORKER = "--one-run"


def main() -> None:
    try:
        workspace = WORKSPACE.ref(os.environ["POD_NAMESPACE"], os.environ["EBBTIDE_WORKSPACE"])
        kube, pod_uid = Kube(_connect(), qps=20, burst=50), os.environ["POD_UID"]
    except KeyError as missing:
        sys.exit(f"ebbtide-agent runs inside a workspace's pod; {missing} is not set")
    logs.configure("info")
    if _AS_WORKER in sys.argv:
        from ebbtide.agent.process.worker import work  # Imported here so that an idle agent stays small.

        return work(kube, Path(os.environ.get("EBBTIDE_WORKDIR", "/share")))
    # Unlike sys.orig_argv, this has the loader that the bundle's Python needs.
    ourselves = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
    supervisor = Supervisor([*ourselves, _AS_WORKER], in_container=not os.environ.get("EBBTIDE_ON_HOST"))
    agent = Agent(kube, workspace, pod_uid, supervisor)
    signal.signal(signal.SIGTERM, lambda *_: agent.stop(interrupt=True))
    signal.signal(signal.SIGINT, lambda *_: agent.stop(interrupt=True))
    signal.signal(signal.SIGUSR1, lambda *_: agent.stop(interrupt=False))
    return agent.serve()


def _connect() -> Connection:
    """By hand, as the `kubernetes` package would double the memory of an idle agent."""
    account = Path(os.environ.get("EBBTIDE_ACCOUNT_DIR", "/var/run/secrets/kubernetes.io/serviceaccount"))
    if not (url := os.environ.get("EBBTIDE_API_SERVER")):
        host = os.environ["KUBERNETES_SERVICE_HOST"]
        url = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    if os.environ.get("EBBTIDE_API_UNVERIFIED"):
        urllib3.disable_warnings()
        pool = urllib3.PoolManager(maxsize=4, cert_reqs="CERT_NONE")
    else:
        ca_file = account / "ca.crt"
        pool = urllib3.PoolManager(maxsize=4, ca_certs=str(ca_file) if ca_file.exists() else None)
    # The token is read for each request because the kubelet rotates it.
    return Connection(url, pool, lambda: f"Bearer {(account / 'token').read_text()}")


if __name__ == "__main__":
    main()
