"""Which commits touch which paths and globs, against real repositories."""

import random

import pytest

from ebbtide.common.errors import BadInput
from ebbtide.git import globs, packs
from ebbtide.git.credentials import Credentials, SourceError
from ebbtide.git.remote import Remote
from ebbtide.git.tree import Tree


def tree_of(origin, commit):
    root, trees = Remote(origin.url, Credentials(), 30).fetch_trees(commit)
    return Tree(root, trees.__getitem__)


def test_a_digest_changes_exactly_when_git_finds_a_change_under_the_glob(origin):
    chance = random.Random(1)
    files = [f"{a}/{b}{name}" for a in "ab" for b in ("", "a/", "b/c/") for name in ("x.tf", "y.md")]
    patterns = ["a", "a/*.tf", "**/*.md", "b/**", "*/b/**/x.tf", "[!a]/?.tf", "b/a/y.md", "absent"]
    commits = [origin.commit(dict.fromkeys(files[::2], ""))]
    before = tree_of(origin, commits[0])
    for number in range(15):
        name = chance.choice(files)
        commits.append(origin.commit({name: None if (origin.folder / name).exists() and number % 2 else str(number)}))
        after = tree_of(origin, commits[-1])
        for pattern in patterns:
            touched = bool(origin.git("diff", "--name-only", *commits[-2:], "--", f":(glob){pattern}"))
            assert (before.digest([], [pattern]) != after.digest([], [pattern])) == touched, (pattern, name)
        before = after


def test_what_is_behind_a_link_is_not_known_to_be_missing_and_a_path_is_no_glob(origin):
    (origin.folder / "link").symlink_to("a")
    first = tree_of(origin, origin.commit({"a/x": "", "[a]/x": ""}))
    assert [path for path in ("a/x", "a/y", "a", "a/x/y", "link/x", "b/x") if first.lacks(path)] == [
        "a/y",
        "a",
        "a/x/y",
        "b/x",
    ]
    (origin.folder / "link").unlink()
    (origin.folder / "link").symlink_to("b")
    second = tree_of(origin, origin.commit({"a/x": "2"}))
    assert [first.digest([path], []) == second.digest([path], []) for path in ("link/x", "[a]")] == [False, True]


def test_files_are_left_out_where_the_server_can_and_otherwise_bounded(origin, monkeypatch):
    commit = origin.commit({"zeros": "0" * 100_000, "a/x": ""})
    monkeypatch.setattr(packs, "MAX_BYTES", 50_000)
    with pytest.raises(SourceError, match="larger than"):
        tree_of(origin, commit)
    origin.git("config", "uploadpack.allowFilter", "true")
    assert not tree_of(origin, commit).lacks("zeros")


@pytest.mark.parametrize(
    ("glob", "meant"),
    [
        ("shared/**", "shared/**"),
        ("/shared/", "shared"),
        ("../shared/*.json", "stacks/shared/*.json"),
        ("./x", "stacks/app/x"),
    ],
)
def test_a_glob_starts_at_the_root_unless_it_begins_with_a_dot(glob, meant):
    assert globs.from_root(glob, "stacks/app") == meant


@pytest.mark.parametrize(
    ("glob", "said"),
    [
        ("modules/[", "close each"),
        ("a**/b", "between slashes"),
        ("*.{tf,json}", "each alternative"),
        ("a/** b/**", "commas"),
        ("a\\b", "with /"),
        ("!docs", "negated"),
        ("../../../x", "outside"),
    ],
)
def test_a_malformed_glob_is_refused_with_the_cause(glob, said):
    with pytest.raises(BadInput, match=said):
        globs.from_root(glob, "stacks/app")
