"""The end of the log of one of a Stack's runs."""

from functools import partial
from typing import NamedTuple

from ebbtide.common.display import plain
from ebbtide.common.errors import EbbtideError
from ebbtide.dashboard.query import Query
from ebbtide.dashboard.reader import Reader
from ebbtide.dashboard.reading import Reading
from ebbtide.kube.client import Kube
from ebbtide.kube.kinds import Ref
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.update.view import UpdateView

MOST_BYTES = 64 * 1024
_MAX_AGE = 1


class Log(NamedTuple):
    text: str
    #: Bytes before the text.
    skipped: int


def read(reader: Reader, stack: Ref, run: str, query: Query) -> Reading[Log]:
    return reader.lookups.read(("log", stack, run), partial(_fetch, reader.kube, stack, run), _MAX_AGE, query.deadline)


def _fetch(kube: Kube, stack: Ref, run: str) -> Log:
    if (update := kube.read(UpdateView, stack.namespace, run)) is None:
        raise EbbtideError(f"There is no Update {run}. A log goes with its Update, after ttlAfterCompleted.")
    if update.workspace_name != stack.name:
        raise EbbtideError(f"The Update {run} is no run of this Stack.")
    secret = kube.read(SecretView, stack.namespace, names.log_secret(run))
    # By naming an Update after it, anyone could otherwise have the page show a Secret that is no log.
    if secret is None or not secret.is_owned_by(update):
        return Log("", 0)
    data = secret.data
    stored = data.get("log", b"")
    tail = stored[-MOST_BYTES:]
    skipped = int(data.get("skipped", b"0")) + len(stored) - len(tail)
    return Log(plain(tail.decode(errors="replace")), skipped)
