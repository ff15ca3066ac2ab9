"""The Kubernetes provider behind OpenTofu's network mirror protocol, on loopback. It counts the downloads."""

import json
import ssl
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ebbtide.dev import tools

PROJECT = """
variable "namespace" {}
resource "kubernetes_config_map_v1" "note" {
  metadata {
    namespace = var.namespace
    name      = "note"
  }
}
"""


class _Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files[name := self.path.rpartition("/")[2]]
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if name.endswith(".json") else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.server.sent += len(body) * name.endswith(".zip")

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, certificate, address="127.0.0.1"):
    """Its `env` points OpenTofu at it. The certificate's key lies beside it."""
    [program] = tools.fetch(["terraform-provider-kubernetes 3.*"]).parent.glob("plugins/*/hashicorp/kubernetes/*/*/*")
    version, platform = program.parts[-3:-1]
    with zipfile.ZipFile(folder / "provider.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(program, program.name)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    with ThreadingHTTPServer((address, 0), _Mirror) as server:
        server.socket, server.sent = tls.wrap_socket(server.socket, server_side=True), 0
        server.files = {
            "index.json": json.dumps({"versions": {version: {}}}).encode(),
            f"{version}.json": json.dumps({"archives": {platform: {"url": "provider.zip"}}}).encode(),
            "provider.zip": (folder / "provider.zip").read_bytes(),
        }
        url = f"https://{address}:{server.server_port}/"
        (config := folder / "tofurc").write_text(f'provider_installation {{\n network_mirror {{ url = "{url}" }}\n}}\n')
        server.env = {"TF_CLI_CONFIG_FILE": str(config), "SSL_CERT_FILE": str(certificate)}
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()
