"""The Secrets that keep a state, its history and a workspace's record, as code reads them."""

from dataclasses import dataclass
from typing import TypeVar

from ebbtide.agent.state.parts import PartSet
from ebbtide.common.codec import Json, Unreadable
from ebbtide.common.errors import EbbtideError
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names

R = TypeVar("R")
#: In place of the state. Whatever does not know of parts then fails, and does not take the state for empty.
IN_PARTS = b"This state is in parts. Use `ebbtide state pull`."
PARTS_FORM = Json(PartSet)


@dataclass(frozen=True)
class StateSecretView(SecretView):
    @property
    def holder(self) -> str:
        """The run or command that alone may write it."""
        return self.annotations.get(names.HOLDER, "")

    @property
    def has_moved(self) -> bool:
        return names.MOVED in self.annotations

    @property
    def is_empty(self) -> bool:
        return not self.raw.get("data")

    @property
    def inline(self) -> bytes:
        """The compressed state, unless it is in parts."""
        return self.data.get("tfstate", b"")

    @property
    def parts(self) -> PartSet | None:
        return decode(PARTS_FORM, self.data.get("parts", b""), self) if self.inline == IN_PARTS else None


def check_format(secret: SecretView, *known: str) -> None:
    if secret.annotations.get(names.FORMAT) not in (None, *known):
        raise EbbtideError(f"the Secret {secret.name} is from a newer release")


def decode(form: Json[R], text: bytes, secret: SecretView) -> R:
    try:
        return form.decode(text)
    except Unreadable as error:
        raise EbbtideError(f"the Secret {secret.name} is damaged: {error}") from None
