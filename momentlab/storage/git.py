"""Calling Git."""

import subprocess
from pathlib import Path

from momentlab.errors import MomentlabError


class GitError(MomentlabError):
    """Git ended with an error. The message is its own."""


def git(folder: Path, *arguments: str, stdin: str = "") -> str:
    """What a Git command prints."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError:
        raise MomentlabError("Git is not installed, and DVC needs it.") from None
    if done.returncode:
        raise GitError(f"Git failed in {folder}: {done.stderr.strip()}")
    return done.stdout


def try_git(folder: Path, *arguments: str) -> str | None:
    """For questions that Git answers with its exit status: None means no."""
    try:
        return git(folder, *arguments)
    except MomentlabError:
        return None


def private_file(folder: Path, name: str) -> tuple[Path, str] | None:
    """Where `name` is inside the repository's `.git`, and the path of `folder` from the repository's top."""
    answer = try_git(folder, "rev-parse", "--git-path", name, "--show-prefix")
    if answer is None:
        return None
    path, prefix = answer.removesuffix("\n").split("\n", 1)
    return folder / path, prefix
