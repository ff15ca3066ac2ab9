"""`ebbtide recommend --samples`, and files as spreadsheets save them."""

import json
from datetime import UTC, datetime

import pytest

from ebbtide.cli.recommend import cells, sources
from ebbtide.cli.recommend.samples import read as read_samples
from ebbtide.common.errors import BadInput
from ebbtide.hosts.settings import AllSettings
from tests.controllers.sizing.fleet import ROOT
from tests.support.commands import ebbtide

AT = datetime(2026, 1, 14, 15, 5, tzinfo=UTC).timestamp()
HEADER = "timestamp,pod,container,cpu,memory\n"
CLEAN = f"{HEADER}2026-01-14T15:05:00Z,a,main,500m,1Gi\n2026-01-14T15:06:00Z,a,main,0.25,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (file := tmp_path / "s.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_samples(file, AT + 3600, **options)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.25", "0,25"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace(",", ";").replace("memory", "memory;team, or owner"),
        CLEAN.replace("memory", 'memory,"team; or owner",Jo\'s remarks'),
        pytest.param('"' * 60_000 + "\n" + CLEAN, id="a title of quotes"),
        f"{CLEAN}#####\n#2026-01-14T15:07:00Z,a,main,1,1Gi\n",
        CLEAN.replace(",", " , ").upper().replace("500M", "500m"),
        "Usage in January,,,,\n\n" + CLEAN.replace("1Gi\n", f"1Gi\n,,,,\n# a note\n{HEADER}") + "\n\n",
        CLEAN.replace("0.25,", '"0,25"').replace("1Gi", '"1,073,741,824"'),
        'Memory,note,CPU,Container,Pod,Timestamp\n,"two\nlines é",250m,main,a,1768403160\n'
        "1024 MiB,,.5,main,a,1768403100".encode("cp1252"),
    ],
)
def test_a_file_gives_the_same_samples_however_it_was_saved(read, saved):
    assert read(saved) == read(CLEAN)
    assert [row[:5] for row in read(saved).rows] == [(AT, "a", "main", 500, 2**30), (AT + 60, "a", "main", 250, None)]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-01-14 15:05",
        "2026-01-14t16:05:00+01:00",
        "2026-01-14 15:05:00 UTC",
        "2026/1/14 15:05",
        "14.01.2026 15:05:00",
        "14/01/26 15:05",
        "1/14/2026 3:05 PM",
        "14-Jan-2026 15:05",
        "January 14, 2026, 3:05:00 pm",
        "1768403100",
        "1768403100000",
        "46036,628472222",
    ],
)
def test_spellings_of_a_time(cell):
    assert cells.Times([cell], None).read(cell) == AT


def test_a_date_that_could_be_read_either_way_follows_the_file_or_the_flag():
    cell = "01/02/2026 00:00"
    with pytest.raises(BadInput, match="--day-first"):
        cells.Times([cell], None).read(cell)
    february = datetime(2026, 2, 1, tzinfo=UTC).timestamp()
    assert cells.Times([cell, "31/01/2026 00:00"], None).read(cell) == cells.Times([cell], True).read(cell) == february
    assert cells.Times([cell], False).read(cell) == february - 30 * 86400


@pytest.mark.parametrize(
    ("resource", "cell", "amount"),
    [
        ("cpu", "1,250", 1250),
        ("cpu", "123456789n", 124),
        ("memory", "1,07E+09", 1_070_000_000),
        ("memory", "1.048.576", 2**20),
        ("memory", "1\xa0048\xa0576", 2**20),
        ("memory", "1,5gi", 3 * 2**29),
        ("memory", "2 MB", 2_000_000),
        ("memory", "N/A", None),
    ],
)
def test_spellings_of_an_amount(resource, cell, amount):
    assert cells.amount(resource, cell) == amount


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2026-01-14T15:07:00Z,a,main,-1n,", "negative"),
        ("2026-01-14T15:07:00Z,a,main,NaN,", "not a quantity"),
        ("2026-01-14T15:07:00Z,a,main,,inf", "not a quantity"),
        ("2026-01-14T15:07:00Z,a,main,100M,", "check its unit"),
        ("2026-01-14T15:07:00Z,a,main,,100m", "fraction of a byte"),
        ('2026-01-14T15:07:00Z,a,main,,"1,024Mi"', "ambiguous"),
        ("2026-01-14T15:07:00Z,a,main,0,5,1Gi", "needs quotes"),
        ("2026-01-14T15:07:00Z,a,ma in,1,1Gi", "name of a container"),
        ("2062-01-14T15:07:00Z,a,main,1,1Gi", "future"),
        ("0001-01-01T00:00:00+10:00,a,main,1,1Gi", "before 1970"),
        ("#VALUE!,a,main,1,1Gi", "not a time"),
        ("########,a,main,1,1Gi", "not a time"),
        ("yesterday,a,main,1,1Gi", "not a time"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_left_out(read, row, cause):
    samples = read(f"{CLEAN}\n{row}\n")
    assert samples.rows == read(CLEAN).rows
    (problem,) = samples.problems
    assert "line 5: " in problem
    assert cause in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\3\4\0", "UTF-8"),
        ("timestamp,pod,container,bytes\n", "lacks cpu and memory"),
        (f"cpu,{CLEAN}", "twice"),
        (f"team; or owner,{CLEAN}", "quotes around any name that has a separator"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_a_first_row_with_no_memory_in_use_does_not_hide_the_days_peak(read):
    workload = sources.from_rows(read(f"{CLEAN}2026-01-14T15:04:00Z,a,main,0,0\n").rows, AllSettings())
    assert workload.containers[0].target["memory"] > 2**30


def test_the_command_needs_no_cluster():
    example = ROOT / "examples/sizing/samples.csv"
    assert "Could save 609m cpu and 1323Mi memory" in ebbtide("recommend", "--samples", example).stdout
    bad = f"{CLEAN}2026-01-14T15:07:00Z,a,main,-9,9Gi\n"
    assert "line 4" in ebbtide("recommend", "--samples=-", input=bad, code=2).stderr
    flags = "--samples=-", "--skip-bad-rows", "--recommendation-margin-fraction=0"
    (entry,) = json.loads(ebbtide("recommend", *flags, "-ojson", input=bad).stdout)["containerRecommendations"]
    assert entry["target"] == {"cpu": "511m", "memory": "1077095457"}
