"""A pod's agent as a local process. Its folder stands in for the pod's disk."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ebbtide.dev import processes, tools
from ebbtide.dev.view import PodView
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SERVICE_ACCOUNT
from ebbtide.pods import environment

# All else stays out, as it would from a pod: above all, the user's own cloud and cluster credentials.
_INHERITED = ("LANG", "LC_ALL", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_TOKEN_SECONDS = 86400
_RENEW_AFTER = 1800


class Container:
    def __init__(self, kube: Kube, folder: Path, *, outlives_us: bool) -> None:
        """The folder is named after the pod's UID. An agent that an earlier process started there is taken over."""
        self._kube, self._folder, self._outlives_us = kube, folder, outlives_us
        self._uid_variable = f"POD_UID={folder.name}"
        self._pid_file, self._account = folder / "pid", folder / "account"
        self._pid = int(self._pid_file.read_text() or 0) if self._pid_file.exists() else 0
        self._child: subprocess.Popen[bytes] | None = None
        self._token_at = float("-inf")

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None if self._child else processes.has_variable(self._pid, self._uid_variable)

    @property
    def exit_code(self) -> int | None:
        """As a shell would give it. Only a process's parent can know it."""
        code = self._child.returncode if self._child else None
        return 128 - code if code and code < 0 else code

    def start(self, pod: PodView) -> None:
        """Raises BadInput if the environment names a Secret or ConfigMap that is missing."""
        connection = self._kube.connection
        own = environment.resolve(self._kube, pod.namespace, pod.main_container, pod.downward_variables).values
        for part in ("home", "share", "tmp", "account"):
            (self._folder / part).mkdir(exist_ok=True)
        if claim := pod.provider_cache:  # A folder beside the pods stands in for the volume.
            (cache := self._folder.parent / "claims" / pod.namespace / claim).mkdir(parents=True, exist_ok=True)
            own["EBBTIDE_PROVIDER_CACHE"] = str(cache)
        self.renew_token(pod)
        if connection.ca_file:
            shutil.copy(connection.ca_file, self._account / "ca.crt")
        env = {
            **{name: value for name, value in os.environ.items() if name.upper() in _INHERITED},
            "PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), str(tools.folder())]),
            "HOME": str(self._folder / "home"),
            "TMPDIR": str(self._folder / "tmp"),
            "PLUGIN_UNIX_SOCKET_DIR": tempfile.gettempdir(),  # The pod's folder may be too deep for a socket's name.
            **own,
            "POD_UID": self._folder.name,
            "EBBTIDE_ON_HOST": "1",
            "EBBTIDE_WORKDIR": str(self._folder / "share"),
            "EBBTIDE_ACCOUNT_DIR": str(self._account),
            "EBBTIDE_API_SERVER": connection.url,
            "EBBTIDE_API_UNVERIFIED": "" if connection.verified else "1",
        }
        # With another HOME, Python might not find this package by itself.
        search = [entry for entry in sys.path if Path(entry).is_absolute()]
        program = f"import sys; sys.path[:] = {search!r}; from ebbtide.agent.main import main; main()"
        log = self._folder / "agent.log"
        self._child = processes.start([sys.executable, "-I", "-c", program], log, env, outlives_us=self._outlives_us)
        self._pid = self._child.pid
        self._pid_file.write_text(str(self._pid))

    def renew_token(self, pod: PodView) -> None:
        if time.monotonic() - self._token_at > _RENEW_AFTER:
            account = SERVICE_ACCOUNT.ref(pod.namespace, pod.service_account)
            answer = self._kube.request(
                "POST", f"{account.path}/token", {"spec": {"expirationSeconds": _TOKEN_SECONDS}}
            )
            (fresh := self._account / "token.new").write_text(answer["status"]["token"])
            fresh.replace(self._account / "token")
            self._token_at = time.monotonic()

    def signal(self, number: signal.Signals) -> None:
        if self.is_running:
            processes.send(self._pid, number)

    def kill(self) -> None:
        """The agent and all that it started, as when a container ends."""
        self.signal(signal.SIGKILL)
        if self._child:
            self._child.wait()
        give_up_at = time.monotonic() + 5
        while (pids := processes.with_variable(self._uid_variable)) and time.monotonic() < give_up_at:
            for pid in pids:
                processes.send(pid, signal.SIGKILL)
            time.sleep(0.01)
