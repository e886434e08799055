"""Training nothing twice."""

from collections.abc import Callable
from pathlib import Path

from momentlab.console import say
from momentlab.models.checkpoints import Checkpoint, read_about
from momentlab.storage.files import remove, share
from momentlab.tasks.job import Job


def train_once(job: Job, output: str, key: str, train: Callable[[Path], Checkpoint]) -> None:
    """Write the checkpoint that `key` stands for. `train` is given a place to keep its progress."""
    stored = job.layout.store / job.stage.name / f"{key}.safetensors"
    if (earlier := job.earlier_output(output)) and read_about(earlier)["key"] == key:
        share(earlier, stored)
    if job.force or not stored.exists():
        progress = stored.with_suffix(".resume")
        if job.force:
            remove(progress)
        trained = train(progress)
        about = {"key": key, "curves": [], "backbones": job.key.get("models", {})}
        Checkpoint(about | trained.about, trained.weights).save(stored)
        remove(progress)
    else:
        say(f"{job.stage.name}: the same examples were trained on before; that model is reused")
    share(stored, job.output(output))
