"""What the controllers read of a workspace's state record: its annotations. Only agents open the Secret's data."""

from dataclasses import dataclass

from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names


@dataclass(frozen=True)
class StateRecordView(SecretView):
    @property
    def last_begun(self) -> str | None:
        """The Update that began last. The record tells even once that has been deleted."""
        return self.annotations.get(names.HOLDER)

    @property
    def has_untracked(self) -> bool:
        return self.annotations.get(names.UNTRACKED) == "true"

    def is_under_way(self, deleted_update: str) -> bool:
        return self.last_begun == deleted_update and self.annotations.get(names.ENDED) != deleted_update
