"""Committing a workspace's own files, and no others."""

from collections.abc import Sequence

from momentlab.errors import MomentlabError
from momentlab.stages import OUTPUTS
from momentlab.storage.git import git, try_git
from momentlab.storage.layout import Layout

SETTINGS = ("params.yaml", "dvc.yaml", ".dvc/config", ".dvc/.gitignore", "data/.gitignore")
RESULTS = ("dvc.lock", *(output.path for output in OUTPUTS.values() if output.is_metrics))


def require_branch(layout: Layout) -> None:
    if try_git(layout.root, "symbolic-ref", "--quiet", "HEAD") is None:
        raise MomentlabError(
            "Git is on no branch, so a commit would be lost. Check one out, or drop --commit."
        )


def commit_results(layout: Layout, message: str) -> str | None:
    """The new revision, or None if nothing has changed since the last."""
    require_branch(layout)
    names = [*SETTINGS, *RESULTS, layout.corrections.name, layout.marks.name]
    present = [name for name in names if (layout.root / name).exists()]
    git(layout.root, "add", "--force", "--", *present)
    if try_git(layout.root, "diff", "--cached", "--quiet", "--", *present) is not None:
        return None
    commit(layout, present, message)
    return git(layout.root, "rev-parse", "--short", "HEAD").strip()


def commit(layout: Layout, names: Sequence[str], message: str) -> None:
    """Whatever else is staged stays staged. Nobody is there for a passphrase, and a hook could add files."""
    settings = ["-c", "core.hooksPath=/dev/null"]
    for key, stand_in in {"user.name": "momentlab", "user.email": "momentlab@localhost"}.items():
        if try_git(layout.root, "config", key) is None:
            settings += ["-c", f"{key}={stand_in}"]
    options = ["--quiet", "--no-gpg-sign", "--allow-empty", "--only", "--file=-"]
    git(layout.root, "add", "--force", "--", *names)
    git(layout.root, *settings, "commit", *options, "--", *names, stdin=message)
