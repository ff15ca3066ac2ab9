"""What a checkout does to a work folder that earlier runs have used."""

import pytest

from ebbtide.agent.sources import prepare
from ebbtide.agent.sources.spec import source_of
from ebbtide.git.credentials import Credentials, SourceError
from tests.support.git import Repository


@pytest.fixture
def check_out(origin, tmp_path):
    """Commits the changes, and gives the project's folder at that commit."""

    def check_out(changes, **git):
        origin.commit(changes)
        return prepare(source_of({"git": {"url": origin.url, **git}}), tmp_path, Credentials())

    return check_out


def contents(folder):
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(".git/")}


@pytest.mark.parametrize("shallow", [False, True])
def test_changed_and_removed_files_follow_the_commit_and_what_an_engine_left_stays(check_out, shallow):
    project = check_out({"main.tf": "1", "old/main.tf": "1", "lib/gone.tf": "1", "edited": "1"}, shallow=shallow)
    (project / "lib/cache").write_text("left")
    (project / "edited").write_text("2")
    check_out({"main.tf": "2", "old/main.tf": None, "lib/gone.tf": None}, shallow=shallow)
    assert contents(project) == {"main.tf": "2", "edited": "1", "lib/cache": "left"}
    assert not (project / "old").exists()


def test_a_submodule_is_absent_and_not_an_empty_folder(origin, check_out):
    check_out({"main.tf": "1", "module/main.tf": "1"})
    origin.git("rm", "-r", "module")
    Repository(origin.folder / "module").commit({"main.tf": "1"})
    project = check_out({})
    assert origin.git("ls-tree", "HEAD", "module").startswith("160000")
    assert {path.name for path in project.iterdir()} == {".git", "main.tf"}


def test_a_file_becomes_a_folder_and_a_file_again(origin, check_out):
    check_out({"thing": "file"})
    assert contents(check_out({"thing": None, "thing/inner": "inner"})) == {"thing/inner": "inner"}
    origin.git("rm", "-r", "thing")
    assert contents(check_out({"thing": "again"})) == {"thing": "again"}


def test_state_that_is_in_a_commits_way_stays_and_the_failed_checkout_leaves_no_file_behind(origin, check_out):
    project = check_out({"prod/main.tf": "1"})
    (project / "prod/terraform.tfstate").write_text("state")
    origin.git("rm", "-r", "prod")
    with pytest.raises(SourceError, match="prod"):
        check_out({"added.tf": "1", "prod": "file"})
    assert contents(check_out({"added.tf": None, "prod": None})) == {"prod/terraform.tfstate": "state"}


@pytest.mark.parametrize("committed", ["newly committed", None])
def test_local_state_outlasts_any_change_to_the_copy_in_the_repository(check_out, committed):
    project = check_out({"terraform.tfstate": "committed"})
    (project / "terraform.tfstate").write_text("local")
    assert contents(check_out({"terraform.tfstate": committed})) == {"terraform.tfstate": "local"}


def test_local_state_is_not_written_through_a_link_that_takes_its_place(origin, check_out, tmp_path):
    (outside := tmp_path / "outside").write_text("untouched")
    (check_out({}) / "terraform.tfstate").write_text("local")
    (origin.folder / "terraform.tfstate").symlink_to(outside)
    assert contents(check_out({})) == {"terraform.tfstate": "local"}
    assert outside.read_text() == "untouched"


@pytest.mark.parametrize("folder", ["stacks/prod", "/stacks/prod/", "link"])
def test_the_project_may_be_any_folder_of_the_repository(origin, check_out, folder):
    (origin.folder / "link").symlink_to("stacks/prod")
    assert contents(check_out({"stacks/prod/main.tf": "1", "other": "1"}, dir=folder)) == {"main.tf": "1"}


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("gone", "has no folder gone at HEAD"),
        ("file", "has no folder file at HEAD"),
        ("loop", "has no folder loop at HEAD"),
        ("up", "leads outside the repository"),
        ("up/elsewhere", "leads outside the repository"),
    ],
)
def test_a_project_that_is_no_folder_inside_the_checkout_is_refused(origin, check_out, tmp_path, folder, message):
    (tmp_path / "elsewhere").mkdir()
    (origin.folder / "up").symlink_to("..")
    (origin.folder / "loop").symlink_to("loop")
    with pytest.raises(SourceError, match=message):
        check_out({"file": "1"}, dir=folder)


@pytest.mark.parametrize("shallow", [False, True])
def test_the_id_of_an_annotated_tag_stands_for_its_commit(origin, check_out, shallow):
    origin.git("tag", "--message=Release", "v1", origin.commit({"main.tf": "tagged"}))
    project = check_out({"main.tf": "later"}, ref=origin.git("rev-parse", "v1"), shallow=shallow)
    assert contents(project) == {"main.tf": "tagged"}
