"""Pulumi's backend URL, which is a secret if it may hold a password."""

import re
from urllib.parse import unquote

from ebbtide.pods.specs import file_backend_path
from ebbtide.resources.stack.schema import StackSpec

VARIABLE = "PULUMI_BACKEND_URL"
# Each backend has its own word for a password, so the harmless parameters are the ones listed.
_HARMLESS = {
    *("awssdk", "disablessl", "endpoint", "profile", "region", "s3forcepathstyle", "use_path_style"),
    *("domain", "protocol", "storage_account", "sslmode", "table"),
}


def secret_url(spec: StackSpec) -> str | None:
    """A `file://` URL is never one, as the Workspace must show where the state is."""
    url = spec.env_refs[VARIABLE].text if VARIABLE in spec.env_refs else spec.backend
    if not url or file_backend_path(url):
        return None
    plain = unquote(url).lower()
    parameters = {re.split(r"\W", before)[-1] for before in plain.split("=")[:-1]}
    return url if "@" in plain or parameters - _HARMLESS else None
