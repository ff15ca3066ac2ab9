"""The history of a target's pods, present and former, from Prometheus."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import urllib3

from ebbtide.common.errors import EbbtideError, root_cause
from ebbtide.controllers.sizing.settings import SizingSettings
from ebbtide.kube.objects import Obj
from ebbtide.kube.selectors import Selector, Term
from ebbtide.recommender.amounts import CPU, MEMORY, PER_UNIT, truncated
from ebbtide.recommender.history import Histories, History

_MAX_BYTES = 32 * 2**20
_SERIES = re.compile(r"\s*([\w:]*)\s*(?:\{(.*?),?\s*\})?\s*(?:\[\w+\])?\s*")


class NoHistory(EbbtideError):
    """Prometheus did not answer, which is not the same as having no samples."""


class Sample(NamedTuple):
    resource: str
    pod: str
    container: str
    at: float
    amount: int


class Prometheus:
    def __init__(self, settings: SizingSettings) -> None:
        self._settings, self._down = settings, ""
        if settings.prometheus_insecure:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        trust = "CERT_NONE" if settings.prometheus_insecure else "CERT_REQUIRED"
        self._pool = urllib3.PoolManager(retries=False, timeout=settings.prometheus_query_timeout, cert_reqs=trust)

    def histories(self, namespace: str, selector: Selector, present: Iterable[str], now: float) -> Histories:
        histories: Histories = {}
        with _well_formed():
            pods = {*present, *self._pods(namespace, selector, now)}
            for sample in self.samples(namespace, _any_of(pods), now) if pods else ():
                if (history := histories.get(sample.container)) is None:
                    history = histories[sample.container] = History.new(self._settings)
                add = history.add_cpu if sample.resource == CPU else history.add_memory
                add(sample.pod, sample.at, sample.amount)
            for history in histories.values():
                history.check()
        return histories

    def _pods(self, namespace: str, selector: Selector, now: float) -> list[str]:
        settings = self._settings
        if not (given := _SERIES.fullmatch(settings.metric_for_pod_labels)):
            raise NoHistory("--metric-for-pod-labels must be a metric's name, with or without matchers")
        matchers = [given[2], _matcher(settings.pod_namespace_label, "=", namespace), *map(self._term, selector)]
        series = f"{given[1]}{{{','.join(filter(None, matchers))}}}[{round(settings.history_length)}s]"
        found = self._ask("query", query=f"count by ({settings.pod_name_label}) (count_over_time({series}))", time=now)
        return [name for each in found if (name := each["metric"].get(settings.pod_name_label))]

    def _term(self, term: Term) -> str:
        label = self._settings.pod_label_prefix + re.sub(r"\W", "_", term.key, flags=re.ASCII)
        values = _any_of(term.values) if term.operator.endswith("In") else ".+"
        return _matcher(label, "=~" if term.operator in ("In", "Exists") else "!~", values)

    def samples(self, namespace: str, pods: str, now: float) -> Iterator[Sample]:
        """`pods` is a regular expression for their names."""
        settings, step = self._settings, round(self._settings.history_resolution)
        pod, container = settings.container_pod_name_label, settings.container_name_label
        matchers = [
            *[_matcher("job", "=", settings.prometheus_cadvisor_job_name)]
            * bool(settings.prometheus_cadvisor_job_name),
            _matcher(settings.container_namespace_label, "=", namespace),
            _matcher(pod, "=~", pods),
            _matcher(container, "!~", "POD|"),
        ]
        window = f"{{{','.join(matchers)}}}[{step}s]"
        queries = {
            CPU: f"rate({settings.history_cpu_metric}{window})",
            MEMORY: f"max_over_time({settings.history_memory_metric}{window})",
        }
        # Live samples are up to a minute old, and must come after these.
        end = math.floor(now) - 60
        start = end - settings.history_length // step * step
        for resource, query in queries.items():
            # A container that restarted has several series.
            whole = f"max by ({pod}, {container}) ({query})"
            with _well_formed():
                for series in self._ask("query_range", query=whole, start=start, end=end, step=step):
                    names = str(series["metric"][pod]), str(series["metric"][container])
                    for at, text in series["values"]:
                        if 0 <= (value := float(text)) < math.inf and (value or resource == CPU):
                            yield Sample(resource, *names, float(at), truncated(value * PER_UNIT[resource]))

    def _ask(self, endpoint: str, **fields: object) -> list[Obj]:
        if self._down:  # The other VPAs of this invocation need not wait for the same timeout.
            raise NoHistory(self._down)
        url, token = (
            f"{self._settings.prometheus_address.rstrip('/')}/api/v1/{endpoint}",
            self._settings.prometheus_bearer_token_file,
        )
        try:
            headers = {"Authorization": f"Bearer {Path(token).read_text().split()[0]}"} if token else {}
            form = {key: str(value) for key, value in fields.items()}
            with self._pool.request(
                "POST", url, fields=form, headers=headers, encode_multipart=False, preload_content=False
            ) as response:
                body = response.read(_MAX_BYTES + 1)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            self._down = f"no history from Prometheus: {root_cause(error)}"
            raise NoHistory(self._down) from None
        if response.status != 200:
            raise NoHistory(f"no history from Prometheus: it answered {response.status}")
        if len(body) > _MAX_BYTES:
            raise NoHistory(f"the history is larger than {_MAX_BYTES >> 20} MiB; raise --history-resolution")
        result: list[Obj] = json.loads(body)["data"]["result"]
        return result


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise NoHistory("no history from Prometheus: its answer is not that of a query") from None


def _matcher(label: str, operator: str, value: str) -> str:
    return f"{label}{operator}{json.dumps(value)}"


def _any_of(values: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(values)))
