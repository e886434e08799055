"""verbbert: the language model that proposes verbs. It learns from the corpus and the captions."""

import math
from pathlib import Path

from momentlab.console import say
from momentlab.models.backbones.user_cache import cache_folder
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.storage.files import hash_values
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.train_once import train_once, write_untrained

# A small corpus gets more epochs, until the model has seen about this many sentences.
ENOUGH_SENTENCES = 3000
LEAST_LEARNT = 50  # Fewer sentences from the captions are not worth training again for.


def run(job: Job) -> None:
    if job.is_off:
        write_untrained(job)
        return
    params = job.params.verbbert
    learnt = job.rows("caption_corpus")
    learnt = learnt if len(learnt) >= LEAST_LEARNT else []
    sentences = [(row["verbs"], row["nouns"]) for row in job.rows("corpus") + learnt]

    def train(progress: Path) -> Checkpoint:
        from momentlab.models.labelling.verb_model import train_verbbert
        from momentlab.models.training.recipe import Recipe

        say(f"verbbert: training on {len(sentences):,} sentences.")
        recipe = Recipe(
            epochs=params.epochs or min(12, max(3, math.ceil(ENOUGH_SENTENCES / len(sentences)))),
            batch_size=params.batch_size,
            learning_rate=params.learning_rate,
            seed=params.seed,
            weight_decay=0.01,
            max_gradient_norm=1,
            anneal=True,
        )
        trained = train_verbbert(job.model, sentences, params.layers, recipe, progress)
        return Checkpoint(trained.about | {"base": job.key["model"]}, trained.weights)

    key = hash_values(job.key, params.model_dump(exclude={"corpus"}), sentences)
    train_once(job, key, train, None if learnt else cache_folder())  # A library's words stay with it.
