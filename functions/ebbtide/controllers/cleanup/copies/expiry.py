"""Deletes the copies whose time is up, whether or not their policy still exists."""

import time

from ebbtide.controllers.cleanup.settings import CleanupSettings
from ebbtide.kube.client import Kube
from ebbtide.kube.errors import ApiError
from ebbtide.kube.objects import Obj
from ebbtide.resources import names
from ebbtide.resources.cleanup.deletion import DeletionView
from ebbtide.resources.kinds import DELETION
from ebbtide.runtime import plan
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context, Key
from ebbtide.runtime.hints import Resume
from ebbtide.runtime.plan import Plan

NAME = "cleanup-copies"
_MARKER = Resume(NAME, "", "expired", {})
_AT_ONCE = 200


def due(context: Context[CleanupSettings]) -> list[Resume]:
    return [_MARKER] if _expired(context.kube, 1) else []


def step(context: Context[CleanupSettings], applier: Applier, key: Key, progress: Obj) -> Plan:
    return Plan(markers=[_MARKER] if delete_some(applier) else [])


def delete_some(applier: Applier) -> bool:
    """Whether there may be more."""
    expired, deleted = _expired(applier.kube, _AT_ONCE), 0
    for each in expired:
        try:
            applier.write(plan.delete(each))
            deleted += not each.is_deleting
        except ApiError as error:
            if not error.is_stale(each.ref):
                raise
    return deleted == _AT_ONCE and not applier.dry_run


def _expired(kube: Kube, limit: int) -> list[DeletionView]:
    labels = f"{names.EXPIRES}<{int(time.time())}"
    try:
        page = kube.page(DELETION, labels=labels, limit=limit, metadata_only=True, cached=True)
    except ApiError as error:
        if error.code != 404:
            raise
        return []
    return [DeletionView(each) for each in page["items"] or ()]
