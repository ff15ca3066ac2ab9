"""The status page. It only reads, and reads only while somebody looks."""

from ebbtide.dashboard.routes import status_page

__all__ = ["status_page"]
