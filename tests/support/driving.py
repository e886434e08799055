"""Driving the installed commands as a user would."""

import io
import json
import os
import re
import signal
import subprocess
import time
from contextlib import chdir, redirect_stderr
from unittest import mock

import psutil
from dvc.exceptions import ReproductionError

from momentlab import Workspace
from momentlab.console import say
from momentlab.flows.dvc.staleness import open_repo
from momentlab.flows.launch import updating
from momentlab.params_file import load_params
from momentlab.stages import STAGES, TABLES, needed_for
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.runner import run_stage

# With `tiny_params`.
TABLES_THAT_ARE_OFF = {
    "subtitle_files",
    "transcripts",
    "unheard",
    "passages",
    "captions",
    "vocabulary",
    "caption_corpus",
    "carl_features",
    "tubes",
    "pseudo_tubes",
    "matches",
}


def call(folder, *command, fails=False, **options):
    done = subprocess.run(
        [*map(str, command)], cwd=folder, capture_output=True, text=True, timeout=900, **options
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def momentlab(folder, *arguments, **options):
    return call(folder, "momentlab", *arguments, **options)


def start(folder, *command, log):
    """Start a command in a process group of its own, as a terminal would."""
    with log.open("w") as output:
        return subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, start_new_session=True)


def stop(process, number=signal.SIGKILL):
    if process.poll() is None:
        os.killpg(process.pid, number)
    return process.wait(60)


def commit(folder):
    call(folder, "git", "add", "--all")
    call(folder, "git", "commit", "--quiet", "--message", "Results")


def stages_run(done):
    """The stages, other than scan, that `momentlab run` or `dvc repro` ran."""
    names = re.findall(r"^(\w+): done in|^Running stage '(\w+)'", done.stdout + done.stderr, re.MULTILINE)
    return [name for pair in names for name in pair if name not in ("", "scan")]


def videos_computed(done):
    return {stage: int(number) for stage, number in re.findall(r"(\w+): (\d+) videos? computed", done.stderr)}


def rows(folder, query):
    return Workspace(folder).sql(query).to_pylist()


def column(folder, query):
    return Workspace(folder).sql(query).column(0).to_pylist()


def all_tables(folder):
    workspace = Workspace(folder)
    return {table: workspace.sql(f"from {table} order by all").to_pylist() for table in TABLES}


def search(folder, *arguments):
    return json.loads(momentlab(folder, "search", *arguments, "--json").stdout)


def run_here(folder, *stages):
    """Run stages in this process, without DVC, for tests of a stage alone."""
    layout = Workspace(folder).layout
    for stage in stages:
        run_stage(Job(layout, load_params(layout.params), STAGES[stage]))


def update(folder, *stages, force=False, **options):
    """As `momentlab run`, with the real DVC, but with every stage in this process and no Prefect.

    It is far quicker, and is for tests whose subject is not the orchestration.
    """
    workspace = Workspace(folder)
    workspace.init(**options)
    layout = workspace.layout
    is_forcing = False

    def run_command(_shell, command, **_):
        stage = STAGES[command.split()[-1]]
        run_stage(Job(layout, load_params(layout.params), stage, is_forcing))
        say(f"{stage.name}: done in this process")

    with (
        redirect_stderr(io.StringIO()) as log,
        mock.patch("dvc.stage.run._run", run_command),
        mock.patch("momentlab.library.listing.SETTLE_SECONDS", 0),
        chdir(folder),
        updating(layout, stages, force),
        open_repo(layout) as repo,
    ):
        try:
            # One call, as each reads all of DVC's files again.
            repo.reproduce([stage.name for stage in needed_for(stages)], single_item=True)
            if force:
                is_forcing = True
                repo.reproduce(list(stages), single_item=True, force=True)
        except ReproductionError as error:
            raise error.__cause__ from None
    return subprocess.CompletedProcess(stages, 0, "", log.getvalue())


def momentlab_without_room(folder, kilobytes, *arguments, **options):
    """No file can grow past that size, which stands in for a full disk."""
    limited = f'ulimit -f {2 * kilobytes}; exec momentlab "$@"'
    return call(folder, "sh", "-c", limited, "sh", *arguments, **options)


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


def stage_process(parent, stage):
    """The process of a stage's command under `parent`, if it is running."""
    try:
        children = psutil.Process(parent.pid).children(recursive=True)
        return next((child for child in children if child.cmdline()[-2:] == ["stage", stage]), None)
    except psutil.Error:
        return None
