"""Git credentials, read from Secrets at the moment they are needed."""

from dataclasses import dataclass
from functools import cache

from ebbtide.common.errors import EbbtideError
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import Obj, dig, secret_data


class SourceError(EbbtideError):
    """The source cannot be had."""


@dataclass(frozen=True, repr=False)
class GitHubApp:
    app_id: str
    installation_id: str


@dataclass(frozen=True, repr=False)
class Credentials:
    username: str | None = None
    password: str | None = None
    #: For SSH, or that of `github_app`.
    private_key: str | None = None
    known_hosts: str = ""
    github_app: GitHubApp | None = None

    @property
    def key_file(self) -> str:
        """The private key with the line ends that SSH demands."""
        return "\n".join((self.private_key or "").strip().splitlines()) + "\n"


def read_credentials(kube: Kube, namespace: str, auth: Obj | None) -> Credentials:
    """`auth` is a Workspace's `spec.git.auth`. Of several kinds, the first counts, in the Pulumi operator's order."""
    if not auth:
        return Credentials()
    keys = _Keys(kube, namespace)
    if key := keys.value(ssh := auth.get("sshPrivateKey", {})):
        known_hosts = dig(keys.secret(ssh["name"]), "known_hosts") or ""
        return Credentials(None, keys.value(auth.get("password")), key, known_hosts)
    if token := keys.value(auth.get("token")):
        return Credentials("x-access-token", token)
    if app := auth.get("githubApp"):
        parts = (keys.value(app.get(part), needed=True) or "" for part in ("appID", "installationID", "privateKey"))
        app_id, installation_id, key = (part.strip() for part in parts)
        return Credentials(private_key=key, github_app=GitHubApp(app_id, installation_id))
    if (username := keys.value(auth.get("username"))) is None and keys.skipped:
        raise SourceError("; ".join(keys.lacking(name, *absent) for name, absent in keys.skipped.items()))
    return Credentials(username, keys.value(auth.get("password"), needed=username is not None))


class _Keys:
    """Reads each Secret once."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._get = cache(lambda name: kube.get(SECRET.ref(namespace, name)))
        #: The optional keys that were absent, by Secret.
        self.skipped: dict[str, list[str]] = {}

    def secret(self, name: str) -> dict[str, str]:
        data = secret_data(self._get(name) or {})
        return {key: value.decode("utf-8-sig", errors="replace") for key, value in data.items()}

    def value(self, selector: Obj | None, *, needed: bool = False) -> str | None:
        if not selector:
            return None
        name, key = selector["name"], selector["key"]
        if (found := self.secret(name).get(key)) is not None:
            return found.rstrip("\r\n")
        if needed or not selector.get("optional"):
            raise SourceError(self.lacking(name, key))
        self.skipped.setdefault(name, []).append(key)
        return None

    def lacking(self, name: str, *keys: str) -> str:
        return f"the Secret {name} {'has no key ' + ' or '.join(keys) if self._get(name) else 'does not exist'}"
