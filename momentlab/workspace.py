"""The Python API. The command line is a thin layer over this.

Heavy modules are imported by the methods that need them, so that `sql` and `--help` start quickly.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momentlab.errors import MomentlabError
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results, Snapshot
from momentlab.storage.so_far import SoFar, published_at

if TYPE_CHECKING:
    import duckdb
    import pyarrow
    from PIL.Image import Image

    from momentlab.api.media import Media, Moments
    from momentlab.api.reports import RunReport, Status
    from momentlab.api.searching import Searching
    from momentlab.formats.predictions import Prediction
    from momentlab.formats.times import When
    from momentlab.search.finder import Finder
    from momentlab.search.moments import Moment

PathLike = str | os.PathLike[str]


class Workspace:
    """A folder that holds a pipeline's parameters and results."""

    def __init__(self, path: PathLike = ".") -> None:
        self.layout = Layout.at(path)
        self._loaded: dict[str, tuple[object, Any]] = {}

    def __repr__(self) -> str:
        return f"Workspace({str(self.layout.root)!r})"

    def init(
        self,
        videos: PathLike | None = None,
        params: Mapping[str, Any] | None = None,
        features: PathLike | None = None,
        ray: str | None = None,
    ) -> None:
        """Create the workspace if need be. `params`, such as {"train.model": "psvl"}, go to params.yaml.

        `videos`, `features` and `ray`, the address of a Ray cluster, are remembered on this machine
        alone, until they are given as "off".
        """
        with self._configured("momentlab init", params or {}, videos=videos, features=features, ray=ray):
            pass

    def run(
        self,
        *stages: str,
        videos: PathLike | None = None,
        params: Mapping[str, Any] | None = None,
        features: PathLike | None = None,
        ray: str | None = None,
        force: bool = False,
    ) -> "RunReport":
        """Bring `stages`, or all of them, up to date. With `force` they are computed afresh."""
        from momentlab.api.reports import report_of_run
        from momentlab.flows.launch import launch, updating
        from momentlab.stages import needed_for

        needed_for(stages)
        if videos is None and features is None and not self.layout.is_workspace:
            raise MomentlabError(f"{self.layout.root} is not a workspace yet. Start one with --videos DIR.")
        with self._configured("momentlab run", params or {}, videos=videos, features=features, ray=ray):
            with updating(self.layout, stages, force) as has_work:
                if has_work:
                    launch(self.layout, "run", targets=stages, force=force)
            return report_of_run(self.layout, stages)

    def schedule(
        self,
        cron: str | None = None,
        every_seconds: float | None = None,
        timezone: str | None = None,
        port: int = 0,
        commit: bool = False,
    ) -> None:
        """Run on a schedule until interrupted. `cron` is in `timezone`, or else in local time.

        With `commit`, each run that changes something leaves a Git revision of the workspace's own files.
        """
        from momentlab.flows.dvc.project import check_room
        from momentlab.flows.launch import launch

        self.results()
        check_room(self.layout)
        if (cron is None) == (every_seconds is None):
            raise MomentlabError("Give either --cron or --every.")
        when = {"cron": cron, "every_seconds": every_seconds, "timezone": timezone}
        launch(self.layout, "schedule", **when, port=port, commit=commit)

    def gc(self, dry_run: bool = False) -> int:
        """Delete what no present, versioned or unfinished results need. Returns the bytes that this frees."""
        from momentlab.flows.cleanup import collect_garbage
        from momentlab.storage.lock import locked

        self.results()
        with locked(self.layout, "momentlab gc"):
            return collect_garbage(self.layout, dry_run)

    def ablate(
        self, *rows: str, seeds: int = 3, params: Mapping[str, Any] | None = None, against: str | None = None
    ) -> list[dict[str, Any]]:
        """The ablation table, or only `rows`. `params` hold for all, and each is paired `against` one."""
        from momentlab.flows.ablation import SHARED_STAGES, ablate, plan
        from momentlab.storage.lock import locked

        self.results()
        planned = plan(self.layout, rows, params or {}, against)
        self.run(*SHARED_STAGES)
        with locked(self.layout, "momentlab ablate"):
            return ablate(self.layout, planned, seeds, against)

    def status(self) -> "Status":
        """What is stale and why, and which files were skipped and why."""
        from momentlab.api.reports import status_of

        self.results()
        return status_of(self.layout)

    def search(
        self,
        query: "str | Image",
        video: str | Sequence[str] | None = None,
        top: int = 10,
        closest: bool = False,
        boxes: bool = False,
        **options: Any,
    ) -> "Moments":
        """The moments that a sentence describes or a picture resembles. `search_many` has the `options`."""
        queries = [query] if isinstance(query, str) else query
        return self.search_many(queries, video, top, closest, boxes, **options)

    def search_many(
        self,
        sentences: "Sequence[str] | Image",
        video: str | Sequence[str] | None = None,
        top: int = 10,
        closest: bool = False,
        boxes: bool = False,
        *,
        all: bool = False,
        min_probability: float | None = None,
        found_in: str = "both",
        without: str | Sequence[str] = (),
        folder: PathLike | None = None,
        since: "When | None" = None,
        until: "When | None" = None,
        where: str | None = None,
    ) -> "Moments":
        """For each sentence in turn, its `top` moments, best first, or `all` of them in order of time.

        There are none when nothing matches, unless `closest` asks for the nearest anyway. With `boxes`,
        each also says where in the picture it is. `found_in` is "pictures", "speech" or "both". None shows
        any of the phrases in `without`. The last four narrow the search, as `video` does: `where` is an
        SQL condition on the table `videos`.
        """
        from momentlab.api.media import Moments
        from momentlab.library.selection import Selection
        from momentlab.search.wishes import Wishes

        if closest and (all or min_probability is not None):
            raise MomentlabError("--closest has no bar, so it goes with neither --all nor --min-probability.")
        wishes = Wishes(top, all, 0 if closest else min_probability, found_in)
        selection = Selection(
            _listed(video), None if folder is None else os.fspath(folder), since, until, where
        )
        queries = _listed(sentences) if isinstance(sentences, Iterable) else sentences
        return Moments(
            self._searching().search(queries, _listed(without), selection, wishes, boxes), self.media
        )

    def boxes(self, query: "str | Image", moment: "Moment") -> list[dict[str, float]]:
        """The boxes of one result of a search."""
        return self._searching().boxes(query, moment)

    def mark(
        self, query: str, video: str, start_seconds: float, end_seconds: float, verdict: str
    ) -> dict[str, Any]:
        """Say that a result is right or wrong, or undo that with unmarked. The question learns at once."""
        return self._searching().mark(query, video, start_seconds, end_seconds, verdict)

    def marks(self, query: str | None = None) -> list[dict[str, Any]]:
        """The marks that stand, on one question or on all, oldest first."""
        from momentlab.storage.marks import marks_on
        from momentlab.storage.sql import select

        marks = select(self.searchable(), self.layout, "from marks order by saved_at, video, start_seconds")
        return marks if query is None else marks_on([query], marks)

    def align(
        self, a: str, b: str, out: PathLike | None = None, plain: bool = False
    ) -> list[dict[str, float]]:
        """For each sampled step of `a`, the time in `b` that matches it. `out` gets the two side by side.

        It uses CARL's features if there are any, unless `plain` asks for the embeddings.
        """
        from momentlab.search.alignment import align
        from momentlab.search.comparison import Comparison

        comparison = Comparison(self.results(), self.layout, plain)
        pairs = align(comparison.timeline(a), comparison.timeline(b))
        if out is not None:
            from momentlab.api.output_guard import OutputGuard
            from momentlab.video.clips import write_side_by_side

            first, second = (self.media().source(comparison.catalogue.require(name)) for name in (a, b))
            with OutputGuard(self.layout).writing(Path(out)) as scratch:
                write_side_by_side(first, second, pairs, scratch)
        return [{"a_seconds": one, "b_seconds": other} for one, other in pairs.round(3).tolist()]

    def similar(self, video: str, seconds: float, top: int = 10, plain: bool = False) -> "Moments":
        """The frame most like this one in each of the other videos, best first."""
        from momentlab.api.media import Moments
        from momentlab.search.comparison import Comparison

        comparison = Comparison(self.results(), self.layout, plain)
        return Moments(comparison.similar(video, seconds, top), self.media)

    def score_phases(
        self, labels: PathLike, fit_on: PathLike | None = None, share: float = 1, plain: bool = False
    ) -> dict[str, Any]:
        """CARL's four measures of the frame features, against a table of video, start, end and phase."""
        from momentlab.formats.annotation_files import read_annotations
        from momentlab.search.comparison import Comparison
        from momentlab.search.phase_scoring import score_phases

        fitted = None if fit_on is None else read_annotations(Path(fit_on))
        comparison = Comparison(self.results(), self.layout, plain)
        return score_phases(comparison, read_annotations(Path(labels)), fitted, share)

    def labels(
        self, video: str | None = None, only_new: bool = False, most: int | None = None, sample: bool = False
    ) -> list[dict[str, Any]]:
        """Labels to review, the least sure first. `only_new` leaves out those that have a verdict.

        With `sample` they come in a fixed random order. Verdicts given in it fill `label_precision`.
        """
        from momentlab.api.reviewing import find_labels

        name = None if video is None else self.media().names.require(video)
        return find_labels(self.results(), self.layout, name, only_new=only_new, most=most, at_random=sample)

    def add_label(self, video: str, start_seconds: float, end_seconds: float, query: str) -> dict[str, Any]:
        """Save a label of your own. It is kept, trained on and exported as a correction is."""
        from momentlab.api.reviewing import add_label

        span_and_words = {"start_seconds": start_seconds, "end_seconds": end_seconds, "query": query}
        media = self.media()
        return add_label(media.results, self.layout, media.about(media.names.require(video)), span_and_words)

    def correct(
        self,
        label_id: str,
        verdict: str = "accepted",
        start_seconds: float | None = None,
        end_seconds: float | None = None,
        query: str | None = None,
        revision: int | None = None,
    ) -> dict[str, Any]:
        """Save a verdict on a label: accepted, with any changes; rejected; or unreviewed, which undoes.

        Given the label's `revision` as it was read, this refuses to overwrite a later one.
        """
        from momentlab.api.reviewing import correct

        changes = {"start_seconds": start_seconds, "end_seconds": end_seconds, "query": query}
        return correct(self.results(), self.layout, label_id, verdict, changes, revision)

    def media(self) -> "Media":
        """The library's frames and files."""
        from momentlab.api.media import Media

        return self._kept("media", lambda results: Media(results, self.layout))

    def relevance(
        self, query: "str | Image", video: str, words: bool = False, without: str | Sequence[str] = ()
    ) -> list[dict[str, Any]]:
        """A score for each sampled step of a video. With `words`, also CG-DETR's attention to each word."""
        return self._searching().relevance(query, video, words, _listed(without))

    def predict(
        self, queries: PathLike, out: PathLike | None = None, boxes: bool = False
    ) -> "list[Prediction]":
        """The best spans for each query of an annotation file, also written to `out` if it is given."""
        from momentlab.api.output_guard import OutputGuard
        from momentlab.formats.annotation_files import read_annotations
        from momentlab.formats.predictions import format_predictions
        from momentlab.search.predicting import predict

        self.results().file("embeddings")  # Predictions for part of a library would be scored as wrong.
        guard = OutputGuard(self.layout, [Path(queries)])
        if out is not None:
            guard.check(Path(out))
        predictions = predict(self._finder(), read_annotations(Path(queries)), boxes)
        if out is not None:
            guard.write_text(Path(out), format_predictions(predictions))
        return predictions

    def export(self, form: str, out: PathLike, least_confidence: float = 0) -> int:
        """Write the pseudo-labels in one of the field's formats, and return how many there were."""
        from momentlab.api.exporting import export

        return export(self.results(), self.layout, form, Path(out), least_confidence)

    def sql(self, query: str, revisions: Mapping[str, str] | None = None) -> "pyarrow.Table":
        """Run a query. `revisions`, such as {"old": "HEAD~1"}, adds tables such as `old.pseudo_labels`.

        A revision may also be the name of a DVC experiment.
        """
        import pyarrow

        from momentlab.storage.sql import plain_errors

        with plain_errors(), self.connect(revisions, query) as connection:
            result = connection.sql(query)
            return pyarrow.table({}) if result is None else result.to_arrow_table()

    def connect(
        self, revisions: Mapping[str, str] | None = None, for_query: str | None = None
    ) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection with a view of each table, or of those that `for_query` needs, and `search`.

        Later runs neither change it nor wait for it.
        """
        from momentlab.api.sql_search import add_search
        from momentlab.storage import sql

        snapshots = {name: Snapshot.at(self.layout, revision) for name, revision in (revisions or {}).items()}
        connection = sql.connect({"main": self.results()} | snapshots, self.layout, for_query)
        add_search(connection, lambda question: [*map(vars, self.search(**question))], for_query)
        return connection

    @contextmanager
    def _configured(
        self, command: str, params: Mapping[str, Any], **local: PathLike | None
    ) -> Iterator[None]:
        from momentlab.flows.dvc.project import check_room, portable_settings, prepare
        from momentlab.params_file import updated_text
        from momentlab.storage.lock import locked

        # Everything is checked first, so that a mistake leaves nothing behind.
        check_room(self.layout)
        settings = portable_settings(self.layout, params)
        updated_text(self.layout.params, settings)
        chosen = {
            name: _local_setting(self.layout, name, value)
            for name, value in local.items()
            if value is not None
        }
        with locked(self.layout, command):
            for name, value in chosen.items():
                self.layout.save_setting(name, value)
            prepare(self.layout, settings)
            yield

    def results(self) -> Snapshot:
        """The newest outputs that belong together."""
        if not self.layout.params.exists():
            raise MomentlabError(
                f"{self.layout.root} is not a workspace. Name one with -C, or start one with `run`."
            )
        return Snapshot.current(self.layout)

    def searchable(self) -> Results:
        """As `results`, but during a first run the videos that are embedded so far."""
        return self._kept("searchable", lambda results: results)

    def _finder(self) -> "Finder":
        from momentlab.search.finder import Finder

        return self._kept("finder", lambda results: Finder(results, self.layout))

    def _searching(self) -> "Searching":
        from momentlab.api.searching import Searching

        return self._kept("searching", lambda _: Searching(self._finder()))

    def _kept(self, name: str, make: Callable[[Results], Any]) -> Any:
        """Made once for each set of searchable results."""
        results = self.results()
        so_far_at = None if results.has("embeddings") else published_at(self.layout)
        version = (results.lock_text, so_far_at)
        kept_version, thing = self._loaded.get(name, (None, None))
        if kept_version != version:
            thing = make((so_far_at and SoFar.load(self.layout)) or results)
            self._loaded[name] = (version, thing)
        return thing


def _listed(texts: str | Iterable[str] | None) -> tuple[str, ...]:
    """Each once. One text stands for a list of it."""
    return () if texts is None else (texts,) if isinstance(texts, str) else tuple(dict.fromkeys(texts))


def _local_setting(layout: Layout, name: str, value: PathLike) -> str | None:
    if value == "off":
        return None
    if name == "ray":
        return str(value)
    path = Path(value).expanduser()
    if not (path.is_dir() or (name == "features" and path.is_file())):
        raise MomentlabError(f"The {name} folder {value} is missing, or is not a folder.")
    return layout.portable(value)
