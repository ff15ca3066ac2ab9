import pytest

from tests.dashboard import scene


@pytest.fixture
def host(bare, keep):
    """Starts a host, by default for the test's namespace and with the account `ebbtide`."""

    def start(config=bare.site.account, **settings):
        return keep(scene.hosting(config, bare.folder, **{"watch_namespace": bare.namespace} | settings))

    return start


@pytest.fixture
def token_file(tmp_path):
    (file := tmp_path / "token").write_text("open:sesame\n")
    return str(file)
