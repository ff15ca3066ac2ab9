"""Reads from a cache that is behind the real API server."""

import pytest

from ebbtide.kube.cache import Cache, Store
from ebbtide.kube.kinds import CONFIG_MAP, SECRET
from ebbtide.kube.reader import NeedsLiveReads, Reader

LABELLED = {"labels": {"ebbtide.dev/source": "a"}}
CHANGES = {
    "changed": lambda world: world.patch(CONFIG_MAP, data={"a": "b"}),
    "deleted": lambda world: world.delete(CONFIG_MAP),
    "added": lambda world: world.create(CONFIG_MAP, "new", LABELLED),
}


@pytest.fixture
def cache(bare):
    (store := Store()).take(bare.create(CONFIG_MAP, "app", LABELLED))
    store.is_whole = True
    return Cache({CONFIG_MAP: store})


def ref(world, name="app"):
    return CONFIG_MAP.ref(world.namespace, name)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("listing", [False, True])
def test_a_read_is_confirmed_only_while_it_holds(bare, cache, change, listing):
    reader = Reader(bare.kube, cache, guessing=True)
    if listing:
        assert len(list(reader.items(CONFIG_MAP, bare.namespace, labels="ebbtide.dev/source=a"))) == 1
    else:
        assert (bool(reader.get(ref(bare))), reader.get(ref(bare, "new"))) == (True, None)
    reader.confirm()
    CHANGES[change](bare)
    with pytest.raises(NeedsLiveReads):
        reader.confirm()


@pytest.mark.parametrize("listing", [False, True])
def test_a_read_through_cached_is_confirmed_only_on_request_and_a_guarded_one_never(bare, cache, listing):
    CHANGES["changed"](bare)
    reader = Reader(bare.kube, cache, guessing=True)
    (found,) = reader.cached.items(CONFIG_MAP) if listing else [reader.cached.get(ref(bare))]
    assert "data" not in found
    reader.confirm()
    reader.confirm([ref(bare)], guarded=ref(bare))
    with pytest.raises(NeedsLiveReads):
        reader.confirm([ref(bare)])


def test_a_write_does_not_vouch_for_an_object_that_was_read_in_two_versions(bare, cache):
    reader = Reader(bare.kube, cache, guessing=True)
    reader.get(ref(bare))
    cache[CONFIG_MAP].take(CHANGES["changed"](bare))
    reader.get(ref(bare))
    with pytest.raises(NeedsLiveReads):
        reader.confirm(guarded=ref(bare))


def test_reads_are_live_without_guessing_for_other_kinds_and_while_the_watch_is_broken(bare, cache):
    CHANGES["changed"](bare)
    bare.secret("app", a="b")
    assert "data" in Reader(bare.kube, cache, guessing=False).get(ref(bare))
    assert "data" in Reader(bare.kube, cache, guessing=True).get(SECRET.ref(bare.namespace, "app"))
    cache[CONFIG_MAP].is_whole = False
    assert "data" in Reader(bare.kube, cache, guessing=True).cached.get(ref(bare))
