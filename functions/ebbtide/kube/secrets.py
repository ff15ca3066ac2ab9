"""Secrets, as decisions see them."""

from dataclasses import dataclass

from ebbtide.kube.kinds import SECRET, Kind
from ebbtide.kube.objects import secret_data
from ebbtide.kube.view import View


@dataclass(frozen=True)
class SecretView(View):
    kind: Kind = SECRET

    @property
    def data(self) -> dict[str, bytes]:
        return secret_data(self.raw)
