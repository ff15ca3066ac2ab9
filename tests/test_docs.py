"""The manual: its links lead somewhere, and its worked example works."""

import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from ebbtide.common.times import format_time
from ebbtide.hosts.settings import AllSettings
from ebbtide.runtime import hints
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """Each relative one, as a file and an anchor."""
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_the_example_of_a_new_function_works(bare):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/adding-a-function.md").read_text())
    exec(code, defined := {})
    parking = SimpleNamespace(**defined)
    kind, soon, markers, writes = parking.DEPLOYMENT, int(time.time()) + 60, [], []
    context = Context(bare.kube, AllSettings.read({"watch-namespace": bare.namespace}, ""))
    applier = Applier(bare.kube, on_write=writes.append)
    dispatch = Dispatcher(context, parking.FUNCTIONS, lambda marker, _: markers.append(marker), applier)
    pod = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"selector": {"matchLabels": {"app": "a"}}, "template": pod, "paused": True}
    times = {"past": "2020-01-01T00:00:00Z", "soon": format_time(soon), "vague": "tonight"}

    for name, at in times.items():
        bare.create(kind, name, {"annotations": {parking.PARK_AT: at}}, spec=spec)
        for _ in range(2):
            dispatch(hints.Changed.of(kind.ref(bare.namespace, name)).event())
    dispatch(hints.Resync().event())

    assert {name: bare.get(kind, name)["spec"]["replicas"] for name in times} == {"past": 0, "soon": 1, "vague": 1}
    assert (len(writes), "Parked" in bare.reasons()) == (1, True)
    assert list(map(hints.read, markers)) == [hints.Wake("parking", bare.namespace, "soon", soon)]
    assert parking.decide(bare.get(kind, "soon"), soon).writes
    for name in times:
        bare.delete(kind, name)
