"""Deleting the CRDs destroys nothing. These tests take them away, and so have a cluster of their own."""

import time

import pytest

from ebbtide.controllers import stack
from ebbtide.hosts.settings import AllSettings
from ebbtide.install import installer, manifests
from ebbtide.kube import kubeconfig
from ebbtide.kube.discovery import definition_of
from ebbtide.kube.errors import ApiError
from ebbtide.kube.kinds import SECRET
from ebbtide.kube.objects import dig, is_deleting
from ebbtide.resources import names
from ebbtide.resources.kinds import STACK, UPDATE, WORKSPACE
from ebbtide.runtime.controller import Context, Key
from tests.support.commands import serving
from tests.support.proxy import Answer
from tests.support.world import new_site


@pytest.fixture(scope="module")
def bare_site(programs, tmp_path_factory):
    with new_site(tmp_path_factory.mktemp("uninstall"), programs) as site:
        yield site


def remove(bare, *kinds):
    for kind in kinds:
        bare.kube.request("DELETE", definition_of(kind).path)


def put_back(bare, *kinds):
    """Once they have gone, which they do only when the functions have released every object."""
    bare.until(lambda: not any(bare.kube.get(definition_of(kind)) for kind in kinds))
    installer.apply(bare.kube, manifests.definitions())


@pytest.fixture
def bare(bare):
    bare.describe = str  # It would list kinds that are gone.
    return bare


def functions(bare, *, namespaced=False):
    flags = ["--concerns=stack,workspace", "--sweep-interval=2"]
    if not namespaced:
        return serving(bare.site.account, bare.folder, *flags)
    installer.apply(bare.kube, manifests.access_within(bare.namespace))
    account = bare.site.account_of(manifests.NAME, bare.namespace)
    return serving(account, bare.folder, *flags, f"--watch-namespace={bare.namespace}")


def assert_nothing_was_destroyed(bare):
    assert bare.runs() == ["one"]
    assert any(dig(secret, "data", "tfstate") for secret in bare.all(SECRET))


@pytest.mark.usefixtures("serve")
@pytest.mark.parametrize("namespaced", [False, True])
@pytest.mark.long
def test_a_stack_goes_with_its_crd_and_is_not_destroyed(bare, namespaced):
    with functions(bare, namespaced=namespaced):
        bare.stack(destroyOnFinalize=True)
        bare.ended()
        remove(bare, STACK)
        put_back(bare, STACK)
    assert_nothing_was_destroyed(bare)


@pytest.mark.usefixtures("serve")
@pytest.mark.long
def test_without_the_right_to_read_the_crd_a_deleted_stack_is_still_destroyed(bare):
    with functions(bare, namespaced=True):
        bare.stack(destroyOnFinalize=True)
        bare.ended()
        bare.delete(STACK)
        bare.gone(STACK)
    assert bare.runs() == ["one", "destroyed"]


@pytest.mark.parametrize(("of_crd", "of_discovery"), [(500, None), (404, None), (403, 503), (403, 404)])
def test_with_no_answer_about_the_crd_nothing_is_decided(bare, proxy, of_crd, of_discovery):
    bare.stack(destroyOnFinalize=True)
    bare.patch(STACK, metadata={"finalizers": [names.STACK_FINALIZER]})
    bare.delete(STACK)
    codes = {definition_of(STACK).path: of_crd, f"/apis/{STACK.api_version}": of_discovery}
    proxy.intercept = lambda request: (code := codes.get(request.path)) and Answer(code)
    settings = AllSettings(kubeconfig=str(proxy.kubeconfig))
    with pytest.raises(ApiError):
        stack.reconcile(Context(kubeconfig.connect(settings), settings), Key(bare.namespace, "app"))


@pytest.mark.usefixtures("serve")
@pytest.mark.long
def test_a_run_ends_and_saves_its_state_while_all_crds_go(bare):
    with functions(bare):
        bare.switch("hold", True)
        bare.stack(destroyOnFinalize=True)
        bare.until(bare.runs)
        remove(bare, STACK, WORKSPACE, UPDATE)
        bare.until(lambda: not bare.kube.get(definition_of(STACK)))
        bare.switch("hold", False)
        put_back(bare, STACK, WORKSPACE, UPDATE)
    assert_nothing_was_destroyed(bare)


@pytest.mark.usefixtures("serve")
@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.long
def test_functions_that_return_after_an_uninstall_destroy_nothing(bare, forced):
    with functions(bare):
        bare.stack(destroyOnFinalize=True)
        bare.ended()
        bare.until(
            lambda: not any(dig(each, "metadata", "finalizers") for each in bare.all(UPDATE) + bare.all(WORKSPACE))
        )
    remove(bare, STACK, WORKSPACE, UPDATE)
    bare.until(lambda: is_deleting(bare.get(STACK)) and not bare.kube.get(definition_of(WORKSPACE)))
    if forced:
        bare.kube.patch(definition_of(STACK), {"metadata": {"finalizers": None}})
        time.sleep(1)  # Timestamps are in whole seconds.
        put_back(bare, STACK, WORKSPACE, UPDATE)
        assert is_deleting(bare.get(STACK))
    with functions(bare):
        bare.gone(STACK) if forced else put_back(bare, STACK, WORKSPACE, UPDATE)
    assert_nothing_was_destroyed(bare)
