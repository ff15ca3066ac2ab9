"""The API server stores objects that are far deeper than Python's stack. Any tenant can make one."""

from ebbtide.controllers import registry
from ebbtide.hosts.settings import AllSettings
from ebbtide.kube import conditions
from ebbtide.resources.kinds import STACK
from ebbtide.runtime.apply import Applier
from ebbtide.runtime.controller import Context
from ebbtide.runtime.dispatch import Dispatcher
from ebbtide.runtime.hints import Changed
from tests.limits.inputs import nested

LEVELS = 600


def test_a_deep_stack_is_stalled_and_hides_no_other_from_a_list_or_a_watch(bare):
    kube, ref = bare.kube, STACK.ref(bare.namespace, "deep")
    dispatch = Dispatcher(Context(kube, AllSettings()), registry.load_all(), lambda marker, delay: None, Applier(kube))
    version = bare.create(STACK, "plain", spec={"stack": "dev"})["metadata"]["resourceVersion"]
    bare.create(STACK, "deep", spec={"stack": "dev", "config": nested(LEVELS)})
    kube.patch(ref, [{"op": "replace", "path": "/spec/config" + "/a" * LEVELS, "value": nested(LEVELS)}])

    assert [stack["metadata"]["name"] for stack in bare.all(STACK)] == ["deep", "plain"]
    changes = kube.watch(STACK, bare.namespace, version, seconds=60)
    assert [next(changes)[0], next(changes)[0]] == ["ADDED", "MODIFIED"]
    changes.close()

    dispatch(Changed.of(ref).event())
    assert conditions.find(kube.get(ref), "Stalled").message == "spec: nested more than 100 levels deep"
    kube.delete(ref, kube.get(ref))
    dispatch(Changed.of(ref).event())
    assert kube.get(ref) is None
