"""Training nothing twice."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from momentlab.console import say
from momentlab.models.training.checkpoints import Checkpoint, read_about
from momentlab.storage.files import remove, share
from momentlab.tasks.shared.job import Job


def train_once(job: Job, key: str, train: Callable[[Path], Checkpoint], cache: Path | None = None) -> None:
    """Write the stage's checkpoint, which `key` stands for. `train` is given a place to keep its progress.

    Checkpoints are kept in the workspace's store, or in `cache` if other workspaces can use them too.
    """
    output = job.stage.main_output
    folder = (cache or job.layout.store) / job.stage.name
    stored = folder / f"{key}.safetensors"
    progress = folder / f"{key}.resume"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / (f"{key}.lock" if cache else "lock")):
        earlier = job.earlier_output(output)
        if earlier and not stored.exists() and read_about(earlier)["key"] == key:
            share(earlier, stored)
        if job.force:
            remove(progress)
        if job.force or not stored.exists():
            trained = train(progress)
            Checkpoint(trained.about | {"key": key}, trained.weights).save(stored)
            remove(progress)
        else:
            say(f"{job.stage.name}: the same examples were trained on before; that model is reused")
    share(stored, job.output(output))


def write_untrained(job: Job) -> None:
    """The output of a stage that is off."""
    Checkpoint({"key": None}, {}).save(job.output(job.stage.main_output))
