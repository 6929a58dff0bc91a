"""Choosing the base, and checking a commit out of repositories of every usual kind."""

import shutil

import pytest

from marginlab.experiments.tracking.checkout import check_out, completed_commit
from marginlab.experiments.tracking.repository import Repository
from repositories import commit, git, repository, state, write


def base(root, name=""):
    return Repository.around(root).base(name)[0]


def test_the_base_is_where_the_branch_forked_and_on_main_the_previous_commit(tmp_path):
    root = repository(tmp_path, {"a": "1"})
    with pytest.raises(ValueError, match="first commit"):
        base(root)
    fork = commit(root)
    git(root, "branch", "topic")
    tip = commit(root)
    assert base(root) == base(root, "main") == base(root, "topic") == fork
    assert base(root, "HEAD") == base(root, tip[:9]) == tip
    git(root, "checkout", "topic")
    own = commit(root)
    commit(root)
    assert base(root) == base(root, "main") == base(root, tip) == fork
    assert base(root, "HEAD~1") == own


def test_a_stale_local_main_is_not_the_base(tmp_path):
    git(tmp_path, "clone", server := repository(tmp_path / "server", {"a": "1"}), "clone")
    newer = commit(server)
    git(root := tmp_path / "clone", "fetch")
    git(root, "checkout", "-b", "topic", "origin/main")
    commit(root)
    assert base(root) == newer


def test_a_remotes_default_branch_of_any_name_is_main(tmp_path):
    git(server := repository(tmp_path / "server", {"a": "1"}), "branch", "-m", "trunk")
    git(tmp_path, "clone", server, root := tmp_path / "clone")
    git(root, "checkout", "-b", "topic")
    commit(root)
    commit(root)
    assert base(root) == git(server, "rev-parse", "HEAD")


def test_gits_own_message_is_shown(tmp_path):
    write(tmp_path, {".git": "gitdir: nowhere"})
    with pytest.raises(ValueError, match=r"fatal: .*nowhere"):
        Repository.around(tmp_path)


def checked_out(root, name, tmp_path):
    before, wanted = state(root), git(root, "rev-parse", name)
    check_out(root, wanted, tree := tmp_path / "tree")
    assert state(root) == before and completed_commit(tree) == wanted
    assert git(tree, "status", "--porcelain", "--ignored") == ""
    return tree


def test_a_checkout_is_fresh_and_has_the_tags(tmp_path):
    git(root := repository(tmp_path / "r", {"a": "old"}), "tag", "-am", "first", "v1")
    commit(root, {"a": "new"})
    write(checked_out(root, "HEAD", tmp_path), {"stale.o": ""})
    tree = checked_out(root, "HEAD~1", tmp_path)
    assert (tree / "a").read_text() == "old" and git(tree, "describe") == "v1"


def test_a_partial_and_sparse_clone_gives_all_of_an_old_commit(tmp_path):
    commit(server := repository(tmp_path / "server", {"core/a": "old"}), {"core/a": "new"})
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", server.as_uri(), "clone")
    assert (checked_out(tmp_path / "clone", "HEAD~1", tmp_path) / "core/a").read_text() == "old"


def test_from_a_hook_in_a_linked_worktree_nothing_of_the_users_changes(tmp_path, monkeypatch):
    root = repository(tmp_path / "r", {"a": "old"})
    git(root, "worktree", "add", "-b", "topic", second := tmp_path / "second")
    commit(second, {"a": "new"})
    git(write(second, {"staged": "work"}), "add", "staged")
    before, git_dir = state(second), git(second, "rev-parse", "--absolute-git-dir")
    with monkeypatch.context() as hooked:
        hooked.setenv("GIT_DIR", git_dir)
        hooked.setenv("GIT_INDEX_FILE", f"{git_dir}/index")
        found = Repository.around(second)
        assert found.warnings
        check_out(found.root, found.base("main")[0], tmp_path / "tree")
    assert state(second) == before and (tmp_path / "tree/a").read_text() == "old"


@pytest.mark.parametrize("clone", ["recursive", "plain", "offline worktree"])
def test_nested_submodules_with_relative_urls(tmp_path, clone):
    repository(tmp_path / "server/inner", {"a": "inner"})
    core, app = (repository(tmp_path / "server" / name, {"a": "old"}) for name in ("core", "app"))
    for outer, name in ((core, "inner"), (app, "core")):
        git(outer, "submodule", "add", "--name", f"{name}.git", f"../{name}", f"lib/{name}")
        commit(outer)
    commit(core, {"a": "new"})
    git(app, "submodule", "update", "--remote")
    commit(app)
    git(
        tmp_path, "clone", *["--recursive"] * (clone != "plain"), app, root := tmp_path / "home/app"
    )
    if clone == "offline worktree":
        shutil.rmtree(tmp_path / "server")
        git(root, "worktree", "add", "../second")
        root = tmp_path / "home/second"
    tree = checked_out(root, "HEAD~1", tmp_path)
    assert (tree / "lib/core/a").read_text() == "old"
    assert (tree / "lib/core/lib/inner/a").read_text() == "inner"
