"""`ebbtide scratch report`."""

import json
from pathlib import Path

import yaml

from ebbtide.controllers.scratch.report import gather
from ebbtide.resources.kinds import SCRATCH_POLICY
from ebbtide.resources.scratch.schema import Policy
from tests.controllers.scratch.builders import MI, container, spec
from tests.controllers.scratch.driver import set_policy
from tests.support.commands import ebbtide
from tests.support.proxy import Answer

EXAMPLES = Path(__file__).parents[3] / "examples/scratch"


def report(bare, *flags, code=0):
    where = f"--kubeconfig={bare.site.cluster.kubeconfig}"
    return ebbtide("scratch", "report", where, "--kubelet-access=direct", *flags, code=code)


def test_with_no_policy_it_shows_all_that_is_known(bare, new_node):
    full, apart, silent, odd = new_node("a"), new_node("b"), new_node("c"), new_node("d", capacity=None)
    full.run("hog", 900, spec(sizes=["1Gi"]))
    sidecar = container("proxy", limit="10Mi", sidecar=True)
    full.run("web", 0, spec(container(limit="1Gi"), init=[sidecar]), {"proxy": 50})
    apart.run("builder", 90, layers={"main": 2000})
    apart.sample(image_disk=(5000, 1000))
    silent.run("unseen", 1, spec(container(request="450Mi")))
    silent.answer = lambda: (500, [])

    nodes = json.loads(report(bare, "-o", "json").stdout)["nodes"]
    assert [[node[key] for key in ("name", "allocatable", "claimed", "used")] for node in nodes] == [
        [full.name, 900 * MI, 2058 * MI, 950 * MI],
        [apart.name, 900 * MI, 0, 90 * MI],
        [silent.name, 900 * MI, 450 * MI, None],
        [odd.name, None, 0, 0],
    ]
    shown = report(bare).stdout
    lines = [" ".join(line.replace(bare.namespace, "t").split()) for line in shown.splitlines()]
    assert {
        "t-a 900Mi ██████████ 2.01Gi (229%) ██████████ 950Mi (106%) Pressure,Overcommitted t/hog",
        "t-c 900Mi █████░░░░░ 450Mi (50%) unknown Unknown -",
        "t 4 █████████░ 2.45Gi (93%) ████░░░░░░ at least 1.02Gi (39%)",
        "t/builder t-b 0B 90Mi + 1.95Gi on the image disk -",
        "t-b: writable layers (1.95Gi) count against a separate image disk, which has 1000Mi free of 4.88Gi.",
        "t-c: no stats from the kubelet of t-c: it answered 500.",
        "t/web: container proxy uses 50Mi, over its limit of 10Mi.",
    } <= set(lines)


def test_a_policy_counts_and_what_may_not_be_read_is_a_warning(bare, node, controller, proxy):
    node.run("a", 10)
    set_policy(bare.kube, "all", reserve="100Mi")
    (known,) = gather(controller.context, "", 10)["nodes"]
    assert (known["policy"], known["allocatable"], known["next"]["name"]) == ("all", 800 * MI, "a")
    proxy.intercept = lambda request: Answer(403) if request.path.startswith("/apis/") else None
    found = gather(controller.context, "", 10)
    assert (found["nodes"][0]["used"], found["nodes"][0]["next"], len(found["warnings"])) == (10 * MI, None, 2)
    assert proxy.writes() == []


def test_a_bad_selector_is_bad_input(bare):
    assert report(bare, "-l", "a in", code=2).stderr.startswith("Error: --selector: ")


def test_the_example_policies_are_valid():
    documents = [each for file in EXAMPLES.glob("*.yaml") for each in yaml.safe_load_all(file.read_text())]
    assert {Policy.of(each).problem for each in documents if each["kind"] == SCRATCH_POLICY.name} == {""}
