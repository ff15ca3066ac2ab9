"""A Program as a Workspace's source. The operator's CRD has no field for one, so it goes as an artifact's URL."""

from ebbtide.kube.objects import Obj, dig, digest

_SCHEME = "program:"


def as_source(program: Obj) -> Obj:
    return {"url": _SCHEME + program["metadata"]["name"], "digest": digest_of(program)}


def digest_of(program: Obj) -> str:
    return f"sha256:{digest(program.get('program'), length=64)}"


def revision_of(program: Obj) -> str:
    """The generation alone would miss a Program that was deleted and made anew."""
    return f"{program['metadata']['generation']}@{digest_of(program)[:19]}"


def named_by(workspace_spec: Obj) -> str | None:
    url = dig(workspace_spec, "flux", "url") or ""
    return url.removeprefix(_SCHEME) if url.startswith(_SCHEME) else None
