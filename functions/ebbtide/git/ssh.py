"""Git over SSH, only to a server whose key the user has named."""

import io
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import paramiko
from dulwich.client import SSHGitClient, SSHVendor
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey

from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.urls import GitUrl

# It logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


@contextmanager
def connect(url: GitUrl, credentials: Credentials, timeout: float) -> Iterator[SSHGitClient]:
    key = _private_key(credentials)
    with paramiko.SSHClient() as ssh:
        for line in credentials.known_hosts.splitlines():
            with suppress(InvalidHostKey, paramiko.SSHException):
                if entry := HostKeyEntry.from_line(line.strip()):
                    for name in entry.hostnames:
                        ssh.get_host_keys().add(name, entry.key.get_name(), entry.key)
        ssh.set_missing_host_key_policy(_Refuse())
        give_up_at = time.monotonic() + timeout
        try:
            ssh.connect(
                url.host,
                url.port or 22,
                url.user or "git",
                pkey=key,
                allow_agent=False,
                look_for_keys=False,
                timeout=timeout,
                banner_timeout=timeout,
                auth_timeout=timeout,
            )
        except paramiko.BadHostKeyException:
            raise SourceError(f"the SSH key of {url.host} differs from the one in known_hosts") from None
        except paramiko.SSHException:
            if time.monotonic() < give_up_at:
                raise
            raise TimeoutError("timed out") from None  # Paramiko's words for it are "No existing session".
        yield SSHGitClient(url.host, vendor=_Vendor(ssh, timeout))


def _private_key(credentials: Credentials) -> paramiko.PKey:
    if not credentials.private_key:
        raise SourceError("an SSH URL needs gitAuth.sshAuth")
    for algorithm in (paramiko.Ed25519Key, paramiko.RSAKey, paramiko.ECDSAKey):
        with suppress(paramiko.SSHException, ValueError):
            return algorithm.from_private_key(io.StringIO(credentials.key_file), credentials.password)
    raise SourceError("the SSH key is not an Ed25519, RSA or ECDSA private key, or its passphrase is wrong")


class _Refuse(paramiko.MissingHostKeyPolicy):
    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise SourceError(
            f"the SSH key of {hostname} ({key.fingerprint}) is unknown; check it, then put the output of "
            "ssh-keyscan under known_hosts in the Secret that holds the private key"
        )


class _Vendor(SSHVendor):
    def __init__(self, ssh: paramiko.SSHClient, timeout: float) -> None:
        self._ssh, self._timeout = ssh, timeout

    def run_command(self, host: str, command: bytes, *args: Any, **options: Any) -> Any:
        # The stream must be kept: once it is collected, it closes the channel for writing.
        self._stdin, _, _ = self._ssh.exec_command(command.decode(), timeout=self._timeout)
        return _Pipe(self._stdin.channel)


class _Pipe:
    def __init__(self, channel: paramiko.Channel) -> None:
        self.read, self.write = channel.makefile("rb").read, channel.sendall
        self.can_read, self.close = channel.recv_ready, channel.close
        self.stderr = channel.makefile_stderr("rb")
