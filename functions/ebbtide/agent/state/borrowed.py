"""A Stack's state as the preview of another revision has it: to read, while the Stack's own runs go on."""

from ebbtide.agent.retry import retry
from ebbtide.agent.state.secret import StateSecretView, check_format
from ebbtide.agent.state.store import ClusterState
from ebbtide.kube.kinds import SECRET


class BorrowedState(ClusterState):
    """The Role allows no write either."""

    def take(self, unless_changed: StateSecretView | None = None) -> None:
        pass

    def write(self, state: bytes) -> None:
        """A preview writes only to keep a copy of what its pod's disk has."""

    def set_moved(self) -> None:
        pass

    def release(self, *, is_needed: bool) -> None:
        pass

    def _secret(self) -> StateSecretView:
        """A Stack that has not run yet has none."""
        found = retry(lambda: self._kube.get(self.ref))
        secret = StateSecretView(found or SECRET.new({"name": self.ref.name}))
        check_format(secret, "1", "2")
        return secret
