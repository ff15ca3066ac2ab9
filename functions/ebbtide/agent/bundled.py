"""Starts the agent from its bundle, in an image that it knows nothing about."""

import os
import sys
from pathlib import Path

from ebbtide.agent.main import main

# Debian and Alpine, Red Hat, SUSE, and the bundle's own.
_AUTHORITIES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    f"{sys.prefix}/ca-certificates.crt",
)


def settle_in() -> None:
    if "SSL_CERT_FILE" not in os.environ:
        # OpenSSL sees this. `os.environ`, from which the engine's environment is made, does not.
        os.putenv("SSL_CERT_FILE", next(filter(os.path.exists, _AUTHORITIES)))
    if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
        os.environ.pop("LC_CTYPE", None)  # Python sets it where it finds no locale.


if __name__ == "__main__":
    settle_in()
    main()
