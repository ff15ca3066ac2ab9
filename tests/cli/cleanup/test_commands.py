"""`gc run` with policies: guards, output and files."""

import json

import pytest
import yaml

from ebbtide.kube.kinds import CLUSTER_ROLE, CONFIG_MAP, NAMESPACE, ROLE, SECRET
from ebbtide.resources.kinds import CLEANUP_POLICY
from tests.support.commands import ebbtide
from tests.support.litter import gc, left, litter, make_pod, policy

ALWAYS = {"orphanOf": None, "expression": "metadata.name"}
PODS = {"apiVersion": "v1", "kind": "Pod", "namespaces": ["*"], "labelSelector": "*"}


def test_a_dry_run_lists_each_object_with_the_reason_in_every_form(bare, proxy):
    litter(bare, 3)
    bare.create(CONFIG_MAP, "kept", {"annotations": {"ebbtide.dev/keep": "for the audit"}})
    report = gc(bare, policy(bare, maxDeletes=2), "--dry-run", "--page-size=2", config=proxy.kubeconfig)
    first = {"object": f"ConfigMap/{bare.namespace}/o00", "outcome": "would delete", "reason": "no Pod has its name"}
    assert (report["objects"][0], report["objects"][2]["outcome"]) == (first, "skipped (MaxDeletes)")
    assert (report["scanned"], report["matched"], report["deleted"], report["dryRun"]) == (4, 3, 0, True)
    assert report["skipped"] == {"KeepAnnotation": 1, "MaxDeletes": 1}

    command = ["gc", "run", bare.folder / "policy.json", "--dry-run", f"--kubeconfig={proxy.kubeconfig}"]
    assert yaml.safe_load(ebbtide(*command, "-oyaml").stdout) | {"stderr": report["stderr"]} == report
    table = ebbtide(*command).stdout.splitlines()
    assert table[0].split("   ") == [first["outcome"], first["object"], first["reason"]]
    assert table[-1].startswith("Scanned 4, matched 3, deleted 0 (dry run).")
    assert proxy.writes() == []


def test_system_namespaces_are_left_out_unless_named(bare):
    for namespace in ("kube-system", "kube-public", "default", bare.namespace):
        bare.create(CONFIG_MAP, bare.namespace, {"namespace": namespace, "labels": {"of": bare.namespace}})

    def deleted(**target):
        target |= {"labelSelector": {"matchLabels": {"of": bare.namespace}}}
        report = gc(bare, policy(bare, when=ALWAYS, target=target))
        return [each["object"].split("/")[1] for each in report["objects"]], report["skipped"]

    skipped = {"SystemNamespace": 2, "ExcludedNamespace": 1}
    assert deleted(namespaces=["*"], excludeNamespaces=["default"]) == ([bare.namespace], skipped)
    assert deleted(namespaces=["*", "kube-system"]) == (["default", "kube-system"], {"SystemNamespace": 1})
    assert deleted(namespaces=["kube-public"]) == (["kube-public"], {})


def test_a_system_namespace_is_not_itself_deleted(bare):
    target = {"kind": NAMESPACE.name, "namespaces": ["*"], "fieldSelector": "metadata.name=kube-node-lease"}
    assert gc(bare, policy(bare, when=ALWAYS, target=target), "--dry-run")["skipped"] == {"SystemNamespace": 1}


def test_a_cluster_scoped_object_with_an_odd_name_is_deleted(bare):
    name = f"{bare.namespace}:what? #1"
    bare.kube.create(CLUSTER_ROLE, CLUSTER_ROLE.new({"name": name, "labels": {"of": bare.namespace}}))
    target = {"apiVersion": ROLE.api_version, "kind": "ClusterRole", "labelSelector": f"of={bare.namespace}"}
    assert "is in no namespace" in gc(bare, policy(bare, when=ALWAYS, target=target), code=2)["stderr"]
    assert gc(bare, policy(bare, when=ALWAYS, target=target | {"namespaces": ["*"]}))["deleted"] == 1


def test_an_expression_sees_whole_objects_and_its_errors_show_no_value(bare):
    bare.secret("odd", password="hunter2-hunter2")
    bare.create(SECRET, "plain", type="example/plain")
    when = {"orphanOf": None, "expression": "type == 'example/plain' || abs(data.password)"}
    report = gc(bare, policy(bare, when=when, target={"kind": "Secret"}))
    assert left(bare, SECRET) == ["odd"]
    assert report["warnings"] == [f"Secret/{bare.namespace}/odd: abs() was given string"]


def test_a_key_that_occurs_twice_is_refused(bare):
    (file := bare.folder / "twice.yaml").write_text("spec:\n  when:\n    expression: a\n    expression: b\n")
    assert f"{file}:4: malformed YAML: the key expression occurs twice" in gc(bare, file, code=2)["stderr"]


def test_a_missing_permission_is_named(bare):
    litter(bare, 1)
    report = gc(bare, policy(bare), config=bare.site.account_of("ebbtide-cleanup"), code=1)
    assert 'cannot list resource "configmaps"' in report["stderr"]
    assert left(bare) == ["o00"]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"spec": {"target": {"apiVersion": "v1", "kind": "Pod"}}}, "spec.when: required"),
        ({"spec": {"target": PODS | {"kind": "Pud"}, "when": {"olderThan": "1d"}}}, "has no kind Pud"),
        ({"spec": {"target": PODS | {"labelSelector": "a: b"}, "when": {"olderThan": "1d"}}}, "selector"),
        ({"spec": {"target": {"apiVersion": "v1", "kind": "Pod"}, "when": {"olderThan": "1d"}}}, 'write ["*"] for all'),
        ({"dryRun": True}, "dryRun: unknown field"),
        ({"kind": "Cleanup"}, "kind CleanupPolicy"),
    ],
)
def test_one_bad_policy_in_a_file_keeps_all_from_running(bare, second, cause):
    litter(bare, 1)
    first = yaml.safe_dump(policy(bare))
    (file := bare.folder / "two.yaml").write_text(
        f"\ufeff{first}---\n{json.dumps(policy(bare) | second)}\n", newline="\r\n"
    )
    said = gc(bare, file, code=2)["stderr"]
    assert f"{file}:{first.count(chr(10)) + 2}: " in said
    assert cause in said
    assert left(bare) == ["o00"]


def test_a_dry_run_names_what_it_skipped_and_takes_an_applied_policy_or_standard_input(bare):
    for name in litter(bare, 3):
        make_pod(bare, name)
    bare.kube.create(CLEANUP_POLICY, policy(bare))
    flags = "--dry-run", "--skipped=2", f"--kubeconfig={bare.site.cluster.kubeconfig}"
    by_name = ebbtide("gc", "run", bare.namespace, *flags).stdout
    assert by_name == ebbtide("gc", "run", "-", *flags, input=yaml.safe_dump(policy(bare))).stdout
    named = [line.split("   ")[1] for line in by_name.splitlines() if line.startswith("skipped (OwnerExists)")]
    assert named == [f"ConfigMap/{bare.namespace}/o00", f"ConfigMap/{bare.namespace}/o01", "and 1 more"]
    assert f"did you mean {bare.namespace}?" in ebbtide("gc", "run", f"{bare.namespace}x", *flags, code=1).stderr


def test_a_policy_on_all_namespaces_spares_default_the_systems_and_our_own(bare):
    target = {"kind": NAMESPACE.name, "namespaces": ["*", "default", "kube-system"]}
    flags = "--dry-run", "--skipped=100", f"--home-namespace={bare.namespace}"
    report = gc(bare, policy(bare, when=ALWAYS, target=target), *flags)
    spared = {each["object"].partition("/")[2] for each in report["skippedObjects"] if "System" in each["outcome"]}
    assert spared >= {"default", "kube-system", "kube-public", "ebbtide-system", bare.namespace}


def test_namespaces_are_chosen_by_pattern_and_by_label(bare):
    for suffix, labels in (("a", {"preview": "yes"}), ("b", {})):
        bare.kube.create(NAMESPACE, NAMESPACE.new({"name": f"{bare.namespace}-{suffix}", "labels": labels}))
        bare.create(CONFIG_MAP, "litter", {"namespace": f"{bare.namespace}-{suffix}"})

    def chosen(**target):
        report = gc(
            bare, policy(bare, when=ALWAYS, target={"namespaces": [f"{bare.namespace}-*"]} | target), "--dry-run"
        )
        return "".join(each["object"].split("/")[1][-1] for each in report["objects"]), report["warnings"]

    assert (chosen(), chosen(namespaceSelector="preview"), chosen(excludeNamespaces=["*-a"])) == (
        ("ab", []),
        ("a", []),
        ("b", []),
    )
    assert chosen(namespaceSelector="preveiw") == ("", ["no namespace has the labels preveiw"])


def test_a_name_that_can_match_nothing_is_said_with_the_nearest(bare):
    misspelt = policy(bare, target={"namespaces": ["defualt"], "excludeNamespaces": ["kube-pubilc"]})
    said = gc(bare, misspelt, "--dry-run", code=1)["stderr"]
    assert "there is no namespace defualt; did you mean default?" in said
    assert (
        "excluding kube-pubilc has no effect, as there is no namespace kube-pubilc; did you mean kube-public?" in said
    )
    (rules := bare.folder / "rules.yaml").write_text(
        "rules: [{id: old, resources: [pvc], jmespath: metadata, ttl: 1d}]"
    )
    flags = "--janitor", f"--rules-file={rules}", f"--include-namespaces={bare.namespace}"
    assert "no resource pvc in namespaces; did you mean persistentvolumeclaims?" in gc(bare, *flags, code=1)["stderr"]
    said = ebbtide("get", "-ndefualt", f"--kubeconfig={bare.site.cluster.kubeconfig}", code=1).stderr
    assert "did you mean default?" in said
