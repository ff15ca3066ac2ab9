"""Real git servers on loopback that want credentials. Each serves the repositories under one folder."""

import base64
import datetime
import ipaddress
import os
import pwd
import shutil
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ebbtide.dev.cluster import free_port
from tests.support.git import ENV, is_listening
from tests.support.waiting import until

PASSWORDS = {"x-access-token": "the-token", "alice": "pä:ss w@rd"}


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(login := self.headers.get("Authorization", ""))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        user, _, password = base64.b64decode(login.removeprefix("Basic ")).decode(errors="replace").partition(":")
        if PASSWORDS.get(user) != password:
            return self.wfile.write(
                b'HTTP/1.0 401 -\r\nWWW-Authenticate: Basic realm="git"\r\nContent-Length: 0\r\n\r\n'
            )
        path, _, query = self.path.partition("?")
        env = ENV | {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
        }
        answer = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True, check=False).stdout
        status = answer[8:11] if answer.startswith(b"Status: ") else b"200"
        length = len(answer.partition(b"\r\n\r\n")[2])
        return self.wfile.write(b"HTTP/1.0 %s -\r\nContent-Length: %d\r\n%s" % (status, length, answer))

    def do_POST(self):
        return self.server.api(self) if self.path.startswith("/api/v3/") else self.do_GET()


@contextmanager
def https(root, home):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Tests")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, certificate = serialization.Encoding.PEM, home / "certificate.pem"
    certificate.write_bytes(unsigned.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem))
    (home / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, home / "key")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Backend) as server:
        server.socket, server.root, server.logins = tls.wrap_socket(server.socket, server_side=True), root, []
        server.url, server.certificate = f"https://127.0.0.1:{server.server_port}", certificate
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()


def make_key(path, *options):
    """The private and the public half. Later options win over the defaults."""
    subprocess.run(["ssh-keygen", "-q", "-a1", "-ted25519", "-N", "", *options, "-f", path], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


@contextmanager
def sshd(root, home):
    if not (program := shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("sshd is not installed; it comes with openssh-server")
    if os.geteuid() == 0:  # Only as root does it need this empty folder, which its service makes at boot.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    port, (key, public) = free_port(), make_key(home / "user")
    hosts = {kind: f"[127.0.0.1]:{port} {make_key(home / kind, '-t', kind)[1]}" for kind in ("ed25519", "ecdsa")}
    (authorized := home / "authorized_keys").write_text(public)
    (home / "config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey "{home}/ed25519"
        HostKey "{home}/ecdsa"
        AuthorizedKeysFile "{authorized}"
        AuthenticationMethods publickey
        SetEnv "HOME={home}" "PATH={ENV["PATH"]}"
        PermitUserRC no
        StrictModes no
        PidFile none
    """)
    url = f"ssh://{pwd.getpwuid(os.geteuid()).pw_name}@127.0.0.1:{port}{root}"
    with subprocess.Popen([program, "-D", "-f", home / "config", "-E", home / "log"]) as process:
        try:
            until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, (home / "log").read_text()
            yield SimpleNamespace(url=url, key=key, hosts=hosts, authorized=authorized)
        finally:
            process.kill()
