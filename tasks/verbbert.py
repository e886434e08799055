"""verbbert: the language model that proposes verbs. It is trained once for each corpus and user."""

import math
from pathlib import Path

from momentlab.console import say
from momentlab.models.checkpoints import Checkpoint, read_about
from momentlab.models.pretrained import Pretrained, cache_folder, cached
from momentlab.storage.files import hash_values, share
from momentlab.tasks.job import Job

# A small corpus gets more epochs, until the model has seen about this many sentences.
ENOUGH_SENTENCES = 3000


def run(job: Job) -> None:
    params = job.params.verbbert
    sentences = [(row["verbs"], row["nouns"]) for row in job.rows("corpus")]
    key = hash_values(job.key, params.model_dump(exclude={"corpus"}), sentences)

    def train(path: Path) -> None:
        if (earlier := job.earlier_output("verbbert")) and read_about(earlier)["key"] == key:
            share(earlier, path)
            return
        from momentlab.models.training import Recipe
        from momentlab.models.verbbert import train_verbbert

        say(f"verbbert: training on {len(sentences):,} sentences. This happens once for each corpus.")
        epochs = params.epochs or min(12, max(3, math.ceil(ENOUGH_SENTENCES / len(sentences))))
        recipe = Recipe(
            epochs, params.batch_size, params.learning_rate, params.seed, 0.01, gradient_limit=1, anneal=True
        )
        resume = cache_folder() / "verbbert" / f"{key}.resume"
        if job.force:
            resume.unlink(missing_ok=True)
        base = Pretrained.from_record(job.key["model"], job.layout)
        trained = train_verbbert(base, sentences, params.layers, recipe, resume)
        Checkpoint(trained.about | {"key": key, "base": job.key["model"]}, trained.weights).save(path)
        resume.unlink()

    share(cached(f"verbbert/{key}.safetensors", train, again=job.force), job.output("verbbert"))
