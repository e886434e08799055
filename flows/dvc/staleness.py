"""Asking DVC what is stale, without importing Prefect and without getting in a run's way."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dvc.exceptions import DvcException
from dvc.repo import Repo

from momentlab.console import say
from momentlab.declarations import Stage
from momentlab.errors import MomentlabError
from momentlab.library.listing import NoVideosError
from momentlab.params_file import load_params
from momentlab.stages import MAKERS
from momentlab.storage.files import read_memo, write_text
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot, last_good_lock
from momentlab.tasks.scan import changed_videos
from momentlab.tasks.scan.keys import CHANGES, all_keys


@contextmanager
def open_repo(layout: Layout) -> Iterator[Any]:
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    try:
        with Repo(str(layout.root)) as repo:
            yield repo
    except DvcException as error:
        raise MomentlabError(f"DVC: {error}{f': {error.__cause__}' if error.__cause__ else ''}") from error


def stale_stages(layout: Layout, stages: Sequence[Stage]) -> dict[str, list[str]]:
    """The reasons why each stale one of `stages` would run."""
    reasons = _outside_changes(layout)
    with open_repo(layout) as repo:
        known = {stage.name: stage for stage in repo.index.stages if stage.path == str(layout.dvc_yaml)}
        stale: dict[str, list[str]] = {}
        unchanged: set[tuple] = set()
        for stage in stages:
            # dvc.yaml lacks a stage that a later release has added, until the next run.
            own = _changes(known.get(stage.name), reasons.get(stage.name, []), unchanged)
            waits_for = dict.fromkeys(
                MAKERS[name].name for name in stage.inputs if MAKERS[name].name in stale
            )
            if own or waits_for:
                stale[stage.name] = own or [f"after {', '.join(waits_for)}"]
    return stale


def stale_after_repair(layout: Layout, stages: Sequence[Stage]) -> dict[str, list[str]]:
    """DVC rewrites two of its files in place, so a crash or a full disk can leave either half-written."""
    path_locks = layout.root / ".dvc/tmp/rwlock"
    if not read_memo(path_locks):
        path_locks.unlink(missing_ok=True)
    latest = Snapshot.latest(layout)
    if not latest.damaged and (latest.lock_text or not layout.dvc_lock.exists()):
        try:
            return stale_stages(layout, stages)
        except MomentlabError as error:
            if "dvc.lock" not in str(error):
                raise
    write_text(layout.local / "damaged-dvc.lock", latest.lock_text)
    write_text(layout.dvc_lock, last_good_lock(layout) or "schema: '2.0'\nstages: {}\n")
    say("warning: dvc.lock was damaged. The last good one has been put back.")
    return stale_stages(layout, stages)


def _outside_changes(layout: Layout) -> dict[str, list[str]]:
    """What `scan` would find. DVC has to run it to know, and so always calls it stale."""
    hashes = Hashes(layout)
    params = load_params(layout.params)
    reasons = {}
    try:
        reasons["scan"] = changed_videos(layout, params.scan, hashes)
    except NoVideosError as error:
        kept = " The last list of videos is kept." if layout.output("files").exists() else ""
        say(f"warning: {error}{kept}")
    for name, now in all_keys(layout, params, hashes, has_videos="scan" in reasons).items():
        last = read_memo(layout.key(name))
        reasons[name] = [said for part, said in CHANGES.items() if last and last.get(part) != now.get(part)]
    hashes.save()
    return reasons


def _changes(stage: Any, outside: list[str], unchanged: set[tuple]) -> list[str]:
    """`unchanged` gathers the outputs that are as recorded. DVC would read each again for every reader."""
    # This reaches into DVC, as `dvc status` takes a lock that a running stage holds and calls scan stale.
    if stage is None or not any(output.hash_info for output in stage.outs):
        return ["it has not run"]
    reasons = list(outside)
    for entry in (*stage.deps, *stage.outs):
        version = (entry.fs_path, str(entry.hash_info))
        changes = {} if version in unchanged else entry.status()
        if not changes and entry in stage.outs:
            unchanged.add(version)
        for path, change in changes.items():
            name = getattr(entry, "def_path", path)
            if isinstance(change, dict):
                reasons += [f"the parameters of {key} changed" for key in change]
            else:
                reasons.append(f"{name} {'changed' if change == 'modified' else f'is {change}'}")
    return reasons
