"""Usage: files of samples, the answers of kubelets and Prometheus, and stored histories."""

import csv
from datetime import UTC, datetime
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ebbtide.cli.recommend import cells, sources
from ebbtide.cli.recommend.layouts import Hints
from ebbtide.cli.recommend.samples import read as read_samples
from ebbtide.common.times import format_time
from ebbtide.controllers.scratch.nodes.summary import Summary
from ebbtide.controllers.scratch.nodes.usage import account
from ebbtide.controllers.scratch.nodes.view import NodeView, PodView
from ebbtide.controllers.sizing.sources import samples
from ebbtide.controllers.sizing.sources.prometheus import NoHistory, Prometheus
from ebbtide.hosts.settings import AllSettings
from ebbtide.recommender import v3
from ebbtide.recommender.amounts import CPU, MEMORY, MOST, to_quantity
from ebbtide.recommender.estimate import estimate
from ebbtide.recommender.history import History
from ebbtide.recommender.tuning import Tuning
from tests.controllers.scratch.builders import node, pod, pod_stats, summary
from tests.fuzz.mutation import ODD_TEXT, accepted, edited, is_json, mutated
from tests.support.builders import NOW

SETTINGS = AllSettings(prometheus_address="http://127.0.0.1:9")
COLUMNS = ["timestamp", "pod", "container", CPU, MEMORY]
FILE = (",".join(COLUMNS) + '\n2026-01-14T00:00:00Z,a,b,1m,4Mi\n"1/14/26 1:00 PM",a,b,"0,5",1G\n1e9,a,b,1,1').encode()
SPELLINGS = ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT"]
USED = {
    CPU: {"time": format_time(NOW), "usageNanoCores": 10**8},
    MEMORY: {"time": format_time(NOW), "workingSetBytes": 9},
}
CPU_AND_MEMORY = {"pods": [{"podRef": {"namespace": "team", "name": "a"}, "containers": [{"name": "b", **USED}]}]}
SERIES = [
    {"metric": {"pod_name": "a", "pod": "a", "name": "b", "container": "b"}, "values": [[NOW, "0.5"], [NOW, "9"]]}
]

names = st.sampled_from(["a", "web-0"])
rows = st.tuples(st.integers(10**9, NOW), names, names, st.none() | st.integers(0, 10**6), st.integers(1, 2**40))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("samples") / "samples.csv"


@given(
    st.lists(rows, min_size=1, max_size=3),
    st.permutations(COLUMNS),
    st.sampled_from(SPELLINGS),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_samples_come_back_however_they_were_saved(file, given_rows, columns, spelling, separator, encoding):
    with file.open("w", encoding=encoding, newline="") as out:
        (writer := csv.DictWriter(out, columns, delimiter=separator)).writeheader()
        for at, *named, cpu, memory in given_rows:
            amounts = "" if cpu is None else to_quantity(CPU, cpu), to_quantity(MEMORY, memory)
            written = datetime.fromtimestamp(at, UTC).strftime(spelling), *named, *amounts
            writer.writerow(dict(zip(COLUMNS, written, strict=True)))
    read = read_samples(file, NOW, Hints(units={CPU: "", MEMORY: ""}, day_first=False))
    assert ([row[:5] for row in read.rows], read.problems) == (sorted(given_rows, key=lambda row: row[0]), [])


@given(edited([FILE], [*ODD_TEXT, b"\xff\xfe", "\t", "PM", "+99"]))
def test_a_file_of_samples_is_refused_or_its_sound_rows_give_a_recommendation(file, data):
    file.write_bytes(data)
    if read := accepted(read_samples, file, NOW):
        assert all(0 <= row.at <= NOW + 86400 and 0 <= (row.memory or 0) <= MOST for row in read.rows)
        assert is_json(sources.from_rows(read.rows, SETTINGS).recommendation)


@given(st.integers(1000, 10**13), st.sampled_from([",", ".", " ", "'", "\u202f"]))
def test_bytes_mean_the_same_with_any_separator_of_thousands(count, separator):
    assert cells.amount(MEMORY, f"{count:,}".replace(",", separator)) == count


def steady():
    history = History.new(Tuning())
    history.add_cpu("a", NOW - 60, 500)
    history.add_memory("a", NOW - 60, 2**30)
    return history


def check_usable(history):
    history.add_cpu("a", NOW, 100)
    history.add_memory("a", NOW, 2**31)
    assert is_json(history.save())
    assert all(amount >= 0 for amount in estimate(history).target.values())


@given(mutated([steady().save()], [None, "", "nan", "inf", -1, 0, 1e-300, 1e300, -1e300, 10**400, [], {}]))
@example(steady().save() | {"samples": [1, "nan", NOW, 0]})
def test_a_stored_history_is_refused_or_takes_further_samples(saved):
    if history := accepted(History.load, saved, Tuning()):
        check_usable(history)


@given(mutated([v3.export(steady(), NOW + 86400)]))
def test_a_checkpoint_of_the_vpa_is_refused_or_takes_further_samples(status):
    if history := accepted(v3.load, status, Tuning()):
        check_usable(history)


@given(mutated([SERIES]))
def test_an_answer_of_prometheus_is_refused_or_gives_histories(result):
    with patch.object(Prometheus, "_ask", return_value=result):
        histories = accepted(Prometheus(SETTINGS).histories, "team", [], ["a"], NOW, refusal=NoHistory)
    for history in (histories or {}).values():
        check_usable(history)


@given(mutated([CPU_AND_MEMORY]))
@example({"pods": True})
def test_any_summary_gives_only_samples_that_can_be_entered(answer):
    history = steady()
    for found in samples.from_summary(answer).values():
        for sample in found:
            assert sample.amount >= 0
            (history.add_cpu if sample.resource == CPU else history.add_memory)("a", sample.at, sample.amount)
    check_usable(history)


@given(mutated([summary([pod_stats("a", 5, main=7)], image_disk=(50, 20))]))
def test_any_summary_gives_disk_usage_that_is_unknown_or_a_count(answer):
    usage = account(NodeView(node()), None, [PodView(pod("a"))], Summary.of(answer))
    assert all(figure is None or figure >= 0 for figure in (usage.used, *(usage.disk or ())))
