"""A project that is a folder of the workspace's image."""

import stat

import pytest

from ebbtide.agent.sources import prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.git.credentials import Credentials, SourceError


@pytest.fixture
def image(tmp_path):
    for name in ("app/main.tf", "app/old.tf", "modules/net.tf"):
        (path := tmp_path / "image" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "image"


@pytest.fixture
def use(tmp_path):
    (tmp_path / "work").mkdir()
    return lambda folder: prepare(source_of({"local": {"dir": str(folder)}}), tmp_path / "work", Credentials())


def test_a_read_only_project_gets_a_writable_copy_in_which_scripts_still_run(image, use):
    (image / "app/main.tf").chmod(0o555)
    (image / "app").chmod(0o555)
    project = use(image / "app")
    (project / "main.tf").write_text("edited")
    assert project.stat().st_mode & stat.S_IWUSR
    assert stat.S_IMODE((project / "main.tf").stat().st_mode) == 0o755
    assert (image / "app/main.tf").read_text() == "app/main.tf"


def test_modules_beside_the_project_resolve(image, use):
    assert (use(image / "app") / "../modules/net.tf").read_text() == "modules/net.tf"


def test_a_second_run_follows_the_folder_and_keeps_state_and_what_an_engine_left(image, use):
    project = use(image / "app")
    for name in ("terraform.tfstate", "cache"):
        (project / name).write_text("left")
    (image / "app/old.tf").unlink()
    for name in ("terraform.tfstate", "main.tf"):
        (image / "app" / name).write_text("new")
    found = {path.name: path.read_text() for path in use(image / "app").iterdir()}
    assert found == {"main.tf": "new", "terraform.tfstate": "left", "cache": "left"}


def test_a_project_in_the_pods_own_volume_is_used_in_place(use, tmp_path):
    (folder := tmp_path / "work/fetched").mkdir()
    assert use(folder) == folder


def test_a_missing_folder_is_named(image, use):
    with pytest.raises(SourceError, match=r"has no folder .*gone"):
        use(image / "gone")
