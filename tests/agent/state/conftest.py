"""The example with the Kubernetes provider, with its state in the cluster or in a bucket of moto's."""

import pytest

from tests.agent.state.notes import Bucket, InCluster, Notes, mirror
from tests.support import aws
from tests.support.world import new_world


@pytest.fixture(scope="session")
def cli_config(tmp_path_factory):
    """It makes OpenTofu take providers from a folder, and from nowhere else."""
    mirror(folder := tmp_path_factory.mktemp("mirror"))
    (config := folder / "tofurc").write_text(
        f'provider_installation {{\n filesystem_mirror {{ path = "{folder}" }}\n}}\n'
    )
    return config


@pytest.fixture(scope="session")
def moto():
    with aws.moto() as server:
        yield server


@pytest.fixture
def in_cluster(live, cli_config):
    return Notes(live, cli_config, InCluster(live))


@pytest.fixture
def in_bucket(live, cli_config, moto):
    return Notes(live, cli_config, Bucket(live, moto))


@pytest.fixture(params=["in_cluster", pytest.param("in_bucket", marks=pytest.mark.long)])
def notes(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def neighbour(live, new_repository):
    """Another namespace."""
    with new_world(live.site, new_repository, live.folder) as world:
        yield world
