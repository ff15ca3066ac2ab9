"""Which values are kept for a destroy, and how a Workspace comes to use them."""

import json

import pytest

from ebbtide.controllers.stack.decide import decide
from ebbtide.controllers.stack.inputs import record as inputs
from ebbtide.controllers.stack.inputs import references
from ebbtide.controllers.stack.inputs.record import Inputs, InputView
from ebbtide.controllers.stack.inputs.references import Source
from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.kube.objects import encode_data, secret_data
from ebbtide.kube.secrets import SecretView
from ebbtide.resources import names
from ebbtide.resources.stack.view import StackView
from tests.controllers.stack.builders import CURRENT, DESTROY, RELEASE, START, STATUS, desired_of, observing
from tests.support.builders import DELETING, body_of, holding, meta, ran, stack, steps, with_meta

OLD, NEW, KEY, ITEMS = {"name": "old"}, {"name": "new"}, {"key": "k"}, {"items": [{"key": "k", "path": "p"}]}
A_SECRET = Source(SECRET, "old")


def pod(**spec):
    return {"podTemplate": {"spec": spec}}


def env(**source):
    return {"env": [{"name": "V", "valueFrom": source}]}


def volume(**source):
    return pod(volumes=[{"name": "v"} | source])


def git(**auth):
    return {"git": {"auth": auth}}


@pytest.mark.parametrize(
    ("spec", "keys", "redirected"),
    [
        (env(secretKeyRef=OLD | KEY), ("k",), env(secretKeyRef=NEW | KEY)),
        (env(configMapKeyRef=OLD | KEY), ("k",), env(secretKeyRef=NEW | KEY)),
        ({"envFrom": [{"prefix": "P", "configMapRef": OLD}]}, None, {"envFrom": [{"prefix": "P", "secretRef": NEW}]}),
        (pod(containers=[env(secretKeyRef=OLD | KEY)]), ("k",), pod(containers=[env(secretKeyRef=NEW | KEY)])),
        (
            pod(initContainers=[{"envFrom": [{"secretRef": OLD}]}]),
            None,
            pod(initContainers=[{"envFrom": [{"secretRef": NEW}]}]),
        ),
        (volume(secret={"secretName": "old"}), None, volume(secret={"secretName": "new"})),
        (volume(configMap=OLD | ITEMS), ("k",), volume(secret={"secretName": "new"} | ITEMS)),
        (volume(projected={"sources": [{"configMap": OLD}]}), None, volume(projected={"sources": [{"secret": NEW}]})),
        (volume(csi={"nodePublishSecretRef": OLD}), None, volume(csi={"nodePublishSecretRef": NEW})),
        (pod(imagePullSecrets=[OLD]), None, pod(imagePullSecrets=[NEW])),
        (git(sshPrivateKey=OLD | KEY), ("k", "known_hosts"), git(sshPrivateKey=NEW | KEY)),
        (git(githubApp={"appID": OLD | KEY}), ("k",), git(githubApp={"appID": NEW | KEY})),
    ],
)
def test_each_kind_of_reference_is_found_and_can_name_a_secret_instead(spec, keys, redirected):
    (found,) = references.find(spec)
    assert (found.source.name, found.keys) == ("old", keys)
    assert references.redirected(spec, {found.source: "new"}) == redirected
    assert references.redirected(spec, {}) == spec != redirected


@pytest.mark.parametrize("spec", [pod(volumes=3), volume(secret="x", projected=[]), volume(configMap={"name": "../x"})])
def test_a_malformed_template_names_nothing(spec):
    assert references.find(spec) == []


def secret(type_="Opaque", **data):
    return {"type": type_, "data": encode_data({key: text.encode() for key, text in data.items()})}


def read(record, found=None):
    views = {source: each and InputView({"metadata": {}} | each, source.kind) for source, each in (found or {}).items()}
    return Inputs(record and SecretView(record), views)


def using(template, **metadata):
    return stack(DESTROY | {"workspaceTemplate": {"spec": template}}, **metadata)


def record_after(stored, *runs):
    """Each run finds these objects."""
    record = None
    for found in runs:
        for write in inputs.keep(StackView(stored), desired_of(stored), read(record, found)):
            record = with_meta(write.body, uid="uid-record", resourceVersion="1") if write.body else None
    return record


def stand_ins(stored, record):
    """With every object gone but the record."""
    gone = dict.fromkeys(each.source for each in references.find(desired_of(stored).workspace["spec"]))
    return list(inputs.stand_ins(StackView(stored), read(record, gone)).values())


REQUIRED, OPTIONAL = env(secretKeyRef=OLD | KEY), env(secretKeyRef=OLD | KEY | {"optional": True})
WHOLE = {"envFrom": [{"secretRef": OLD}]}


@pytest.mark.parametrize(
    ("template", "then", "kept"),
    [
        (REQUIRED, secret(k="2", other="2"), [{"k": b"2"}]),
        (REQUIRED, None, [{"k": b"1"}]),
        (REQUIRED, secret(other="2"), [{"k": b"1"}]),
        (OPTIONAL, None, []),
        (OPTIONAL, secret(other="2"), [{}]),
        (WHOLE, secret(other="2"), [{"other": b"2"}]),
        (WHOLE, None, [{"k": b"1", "other": b"1"}]),
    ],
)
def test_the_last_run_counts_unless_it_lacked_a_required_value(template, then, kept):
    record = record_after(stored := using(template), {A_SECRET: secret(k="1", other="1")}, {A_SECRET: then})
    assert list(map(secret_data, stand_ins(stored, record))) == kept


def test_a_login_keeps_its_type_and_a_volume_its_binary_files():
    stored = using(pod(imagePullSecrets=[OLD], volumes=[{"name": "v", "configMap": OLD}]))
    login, files = secret("kubernetes.io/dockercfg", k="1"), {"data": {"a": "ä"}, "binaryData": {"b": "AA=="}}
    made = stand_ins(stored, record_after(stored, {A_SECRET: login, Source(CONFIG_MAP, "old"): files}))
    assert {each["type"]: secret_data(each) for each in made} == {
        "kubernetes.io/dockercfg": {"k": b"1"},
        "Opaque": {"a": "ä".encode(), "b": b"\0"},
    }


def test_the_largest_object_is_left_out_of_a_record_that_would_not_fit():
    stored = using({"envFrom": [{"secretRef": OLD}, {"secretRef": NEW}]})
    record = record_after(stored, {A_SECRET: secret(k="x" * 600_000), Source(SECRET, "new"): secret(k="x" * 300_000)})
    assert list(json.loads(secret_data(record)["record"])["sources"]) == ["Secret/new"]


def test_only_a_record_of_this_stack_and_format_is_used():
    stored, text = using(REQUIRED), b'{"stackUid":"uid-app","sources":{"Secret/old":{"data":{"k":"MQ=="}}}}'
    record = SECRET.new(meta("app-stack-inputs", annotations={names.FORMAT: "1"}), data=encode_data({"record": text}))
    assert list(map(secret_data, stand_ins(stored, record))) == [{"k": b"1"}]
    assert not stand_ins(with_meta(stored, uid="another"), record)
    assert not stand_ins(stored, with_meta(record, annotations={names.FORMAT: "2"}))
    assert not stand_ins(stored, record | {"data": encode_data({"record": b"{"})})


@pytest.mark.parametrize(
    ("status", "expected"),
    [({}, [STATUS, "apply Secret", START]), (CURRENT, ["apply Secret", START, STATUS]), (ran(), [STATUS])],
)
def test_values_are_recorded_before_a_run_is_made_and_never_at_rest(status, expected):
    observed = observing(using(REQUIRED) | {"status": status}, inputs=read(None, {A_SECRET: secret(k="1")}))
    assert steps(decide(observed)) == expected


def test_the_record_goes_before_the_stack_is_released():
    record = record_after(stored := using(REQUIRED), {A_SECRET: secret(k="1")})
    destroyed = with_meta(stored, **DELETING) | {"status": ran(type="destroy")}
    assert steps(decide(observing(destroyed, inputs=read(record)))) == ["delete Secret", RELEASE]


def test_someone_elses_secret_of_that_name_is_left_alone():
    theirs = read(SECRET.new(meta("app-stack-inputs")), {A_SECRET: secret(k="1")})
    plan = decide(observing(using(REQUIRED), inputs=theirs))
    assert steps(plan) == [STATUS]
    assert holding(body_of(plan, STATUS))["Stalled"] == "WorkspaceFailed"
