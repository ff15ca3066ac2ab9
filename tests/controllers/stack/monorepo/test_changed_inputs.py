"""A Stack runs when a value that it uses changes."""

import json

from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.kube.objects import dig
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, WORKSPACE
from ebbtide.resources.stack.records import INPUTS
from ebbtide.resources.update import runs


def start(by_hand, name="app", **spec):
    by_hand.world.stack(name, **spec)
    by_hand.wake(name)
    assert by_hand.end(name) == []


def runs_after(by_hand, change):
    change()
    by_hand.poll_inputs()
    return by_hand.running()


def test_a_used_key_runs_it_once_and_no_other_change_does(bare, by_hand):
    bare.create(CONFIG_MAP, "sizes", data={"size": "1", "other": "1"})
    start(
        by_hand,
        secretsRef={"pin": bare.secret("pins", pin="1234", other="1")},
        configRef={"size": {"name": "sizes", "key": "size"}},
    )
    assert runs_after(by_hand, lambda: bare.secret("pins", pin="1234", other="2")) == []
    assert runs_after(by_hand, lambda: bare.patch(CONFIG_MAP, "sizes", data={"other": "2"})) == []
    assert runs_after(by_hand, lambda: bare.delete(SECRET, "pins")) == []
    assert runs_after(by_hand, lambda: bare.secret("pins", pin="1234")) == []
    assert runs_after(by_hand, lambda: bare.secret("pins", pin="5678")) == ["app"]
    bare.patch(CONFIG_MAP, "sizes", data={"size": "2"})
    assert (by_hand.end(), by_hand.end()) == (["app"], [])
    causes = [run.cause for run in by_hand.stack().history.runs[:2]]
    assert causes == ["its inputs changed: ConfigMap/sizes", "its inputs changed: Secret/pins"]
    at_rest = bare.get(STACK)
    by_hand.wake("app")
    assert (runs_after(by_hand, lambda: None), bare.get(STACK)) == ([], at_rest)


def test_an_upgrade_runs_nothing_a_lost_key_hides_no_change_and_equal_values_have_other_digests(bare, by_hand):
    for name in ("app", "other"):
        start(by_hand, name, envRefs={"PIN": bare.secret("pins", pin="1234")})
    assert len({by_hand.stack(name).inputs.inputs["Secret/pins"].now for name in ("app", "other")}) == 2
    stack = by_hand.stack()
    bare.kube.set_status(stack.ref, stack.raw, stack.without_condition(INPUTS).status)
    for name in ("app", "other"):
        bare.delete(SECRET, names.digest_key(name))
    by_hand.wake("app")
    assert by_hand.running() == []
    assert runs_after(by_hand, lambda: bare.secret("pins", pin="5678")) == ["app", "other"]


def test_a_credential_can_be_left_out_and_those_for_git_are(bare, by_hand):
    token, cloud = bare.secret("git", token="one"), bare.secret("cloud", key="one")
    bare.patch(SECRET, "cloud", metadata={"annotations": {names.IGNORE_CHANGES: "True"}})
    start(by_hand, gitAuth={"accessToken": token}, envRefs={"KEY": cloud})
    assert runs_after(by_hand, lambda: (bare.secret("git", token="two"), bare.secret("cloud", key="two"))) == []
    assert runs_after(by_hand, lambda: bare.patch(SECRET, "cloud", metadata={"annotations": None})) == []


def test_a_mounted_value_gets_a_new_pod_and_a_change_ends_a_stall(bare, by_hand):
    def mounted():
        return dig(bare.get(WORKSPACE), "spec", "podTemplate", "metadata", "annotations", names.MOUNTED)

    bare.secret("files", file="one")
    pod = {"spec": {"volumes": [{"name": "files", "secret": {"secretName": "files"}}]}}
    bare.stack(workspaceTemplate={"spec": {"podTemplate": pod}})
    by_hand.wake("app")
    assert by_hand.end(reason=runs.SPEC_INVALID) == []
    before = mounted()
    bare.secret("files", file="two")
    by_hand.wake("app")
    assert (by_hand.running(), mounted() not in (None, before)) == (["app"], True)


def test_naming_other_files_runs_it_and_a_bad_annotation_makes_no_pod(bare, by_hand):
    bare.commit = bare.repository.commit({"app/main.tf": "", "app/a.tfvars": "", "env/b.tfvars": ""})
    start(by_hand, repoDir="app", workspaceReclaimPolicy="Delete")
    for key, value, said in (
        (names.VAR_FILES, "env/b.tfvars", "has no file app/env/b.tfvars"),
        (names.VAR_FILES, "env/b.tfvars", "did you mean ../env/b.tfvars?"),
        (names.BACKEND_CONFIG, "nope.tfbackend", "FileMissing"),
        (names.BACKEND_CONFIG, "secret_key=hunter2", "secret_key is a secret"),
        (names.BACKEND_CONFIG, "username=u password=hunter2", "by itself"),
        (names.PATHS, "modules/[", "is not a glob"),
    ):
        bare.annotate(key, value)
        by_hand.wake("app")
        assert (said in by_hand.says(), bare.get(WORKSPACE)) == (True, None), by_hand.says()
        assert "hunter2" not in json.dumps(by_hand.stack().status)
        bare.annotate(key, None)
    by_hand.wake("app")
    assert by_hand.running() == []
    bare.annotate(names.VAR_FILES, "a.tfvars, ../env/b.tfvars")
    by_hand.wake("app")
    assert (by_hand.running(), by_hand.end()) == (["app"], [])
