"""The status page. It only reads, and reads only while somebody looks.

It has two views, `overview` and `stack`. Each has a module for each of its panels, and its templates in a like folder.
"""

from ebbtide.dashboard.routes import status_page

__all__ = ["status_page"]
