"""Manifests as encrypted text. The key is a Secret, so a copy is as safe in etcd, backups and audit logs as one."""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ebbtide.common.errors import EbbtideError
from ebbtide.controllers.cleanup.objects.view import ObjectView
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET, Kind
from ebbtide.kube.objects import encode_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def read_key(kube: Kube, home: str, *, may_make: bool = False) -> "Fernet":
    """The Secret is installed empty, so that cleanup needs no right to create Secrets."""
    from cryptography.fernet import Fernet  # Slow to import, and most invocations delete nothing.

    ref = SECRET.ref(home, names.COPIES_KEY)
    if (secret := kube.read(SecretView, home, ref.name)) is None:
        raise EbbtideError(f"there is no {ref}; run `ebbtide install`, or give --home-namespace")
    if may_make and "key" not in secret.data:
        # Immutable, or `helm upgrade --force` would put the empty one in its place, and no copy could be read.
        fresh = {"data": encode_data({"key": Fernet.generate_key()}), "immutable": True}
        try:
            secret = SecretView(kube.patch(ref, fresh | {"metadata": {"resourceVersion": secret.resource_version}}))
        except ApiError as error:
            if error.code != 409:
                raise
            return read_key(kube, home)
    try:
        return Fernet(secret.data.get("key", b""))
    except ValueError:
        raise EbbtideError(f"{ref} holds no valid key") from None


def seal(key: "Fernet", objects: Iterable[ObjectView], most_bytes: int) -> tuple[str, int] | None:
    """The text and the number of objects, or None as soon as they prove too large."""
    packer, packed, count = zlib.compressobj(), bytearray(), 0
    for obj in objects:
        metadata = {field: value for field, value in obj.raw["metadata"].items() if field != "managedFields"}
        line = json.dumps({"resource": obj.kind.plural, "object": obj.raw | {"metadata": metadata}})
        packed += packer.compress(f"{line}\n".encode())
        count += 1
        if len(packed) > most_bytes:
            return None
    text = key.encrypt(bytes(packed + packer.flush())).decode()
    return (text, count) if len(text) <= most_bytes else None


def unseal(key: "Fernet", text: str) -> Iterator[ObjectView]:
    from cryptography.fernet import InvalidToken

    try:
        lines = zlib.decompress(key.decrypt(text)).splitlines()
    except (InvalidToken, ValueError):
        raise EbbtideError(f"the copy was edited, or made with another key than {names.COPIES_KEY} has now") from None
    for line in map(json.loads, lines):
        obj = line["object"]
        is_namespaced = "namespace" in obj["metadata"]
        yield ObjectView(obj, Kind(obj["apiVersion"], obj["kind"], line["resource"], is_namespaced, discovered=True))
