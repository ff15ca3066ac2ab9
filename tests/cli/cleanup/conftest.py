from tests.controllers.cleanup.conftest import proxy

__all__ = ["proxy"]
