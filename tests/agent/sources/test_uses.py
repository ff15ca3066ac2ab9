"""Which parts of a repository a project is found to use."""

import pytest

from ebbtide.agent.sources import uses

ELSEWHERE = {
    "modules/net/main.tf": "",
    "modules/db/main.tf": 'module "n" { source = "../net" }',
    "stacks/net/main.tf": "",
}


def found(root, files, *more):
    for name, text in (ELSEWHERE | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return [path for path in uses.paths(root, "stacks/app", *more) if path != "stacks/app"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ('source = "./inner"', []),
        ('source = "../../modules/net"', ["modules/net"]),
        ('source = "../../modules/db"\r\n', ["modules/db", "modules/net"]),
        ('source = "../../modules/${var.which}"', ["modules"]),
        ('source = "../../modules/n${var.rest}"', ["modules"]),
        ('x = file("${path.module}/../policy.json")', ["stacks/policy.json"]),
        ('x = fileset(path.module, "../../files/*.json")', ["files"]),
        ('x = file("../../files/my file")', ["files"]),
        ('x = "../../../outside"', []),
        ('x = "wait... 1..3"\n# run from ../..', []),
        ('source = "..\\\\..\\\\modules\\\\net"', ["modules/net"]),
        ('x = file("${local.envs}/../policy.json")', ["."]),
        (f'x = "../{"y" * 300}"', [f"stacks/{'y' * 300}"]),
        ('root = "${path.module}/../.."', ["."]),
        ("root = dirname(dirname(path.cwd))", ["."]),
    ],
)
def test_each_way_out_of_the_folder_is_followed(tmp_path, text, paths):
    assert found(tmp_path, {"stacks/app/main.tf": text}) == paths


def test_links_scripts_variable_files_and_settings_are_followed(tmp_path):
    (app := tmp_path / "stacks/app").mkdir(parents=True)
    (app / "providers.tf").symlink_to("../../common/providers.tf")
    (app / "loop").symlink_to("loop")
    files = {
        "common/providers.tf": 'source = "../../modules/net"\ncommand = "bin/build.sh"',
        "stacks/app/bin/build.sh": 'cd "$(dirname "$0")/.."\nzip -r a.zip "$(dirname "$0")/../../../src"',
        "stacks/app/test/run.sh": "cd ../../..",
        "stacks/app/README.md": "../../docs",
    }
    paths = found(tmp_path, files, ["../dev.tfvars"], "-var-file=../all.tfvars")
    assert paths == ["common/providers.tf", "modules/net", "src", "stacks/all.tfvars", "stacks/dev.tfvars"]


def test_a_project_at_the_root_needs_only_the_submodules_that_it_names(tmp_path):
    (tmp_path / "main.tf").write_text('x = fileset("vendor/policies", "*")')
    assert [uses.names_folder(tmp_path, ".", each) for each in ("vendor/policies", "docs/theme")] == [True, False]
