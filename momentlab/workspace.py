"""The Python API. The command line is a thin layer over this.

Heavy modules are imported by the methods that need them, so that `sql` and `--help` start quickly.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momentlab.errors import MomentlabError
from momentlab.storage.layout import Layout
from momentlab.storage.results import Snapshot

if TYPE_CHECKING:
    import duckdb
    import pyarrow
    from PIL.Image import Image

    from momentlab.formats.predictions import Prediction
    from momentlab.media import Media, Moments
    from momentlab.models.query import Query
    from momentlab.tasks.finder import Finder
    from momentlab.tasks.moments import Moment

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Status:
    running: str | None  # Who holds the workspace.
    stale: dict[str, list[str]]  # Why each stale stage would run.
    troubled: list[dict[str, str]]  # The `video`, `status` and `reason` of each file not read whole.
    other_files: dict[str, int]  # How many of each extension were not taken for videos.


class Workspace:
    """A folder that holds a pipeline's parameters and results."""

    def __init__(self, path: PathLike = ".") -> None:
        self.layout = Layout.at(path)
        self._loaded: dict[Any, tuple[str, Any]] = {}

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
    ) -> None:
        """Bring `stages`, or all of them, up to date. With `force` they are computed afresh."""
        from momentlab.flows.launch import launch, updating
        from momentlab.pipeline import needed_for

        needed_for(stages)
        if videos is None and features is None and not self.layout.is_workspace:
            raise MomentlabError(f"{self.layout.root} is not a workspace yet. Start one with --videos DIR.")
        with (
            self._configured("momentlab run", params or {}, videos=videos, features=features, ray=ray),
            updating(self.layout, stages, force) as work,
        ):
            if work:
                launch(self.layout, "run", targets=stages, force=force)

    def schedule(
        self,
        cron: str | None = None,
        every_seconds: float | None = None,
        timezone: str | None = None,
        port: int = 0,
    ) -> None:
        """Run on a schedule until interrupted. `cron` is in `timezone`, or else in local time."""
        from momentlab.flows.launch import launch
        from momentlab.flows.project import check_room

        self.results()
        check_room(self.layout)
        if (cron is None) == (every_seconds is None):
            raise MomentlabError("Give either --cron or --every.")
        launch(self.layout, "schedule", cron=cron, every_seconds=every_seconds, timezone=timezone, port=port)

    def gc(self, dry_run: bool = False) -> int:
        """Delete what no present, versioned or unfinished results need. Returns the bytes that this frees."""
        from momentlab.flows.cleanup import collect_garbage
        from momentlab.storage.lock import locked

        self.results()
        with locked(self.layout, "momentlab gc"):
            return collect_garbage(self.layout, dry_run)

    def ablate(
        self, *rows: str, seeds: int = 3, params: Mapping[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """The ablation table, or only the named `rows`. `params` overrides those of the PSVL rows."""
        from momentlab.flows.ablation import ablate, check_request
        from momentlab.storage.lock import locked

        self.results()
        check_request(self.layout, rows)
        self.run("carl_features", "verbbert")
        with locked(self.layout, "momentlab ablate"):
            return ablate(self.layout, rows, seeds, params or {})

    def status(self) -> Status:
        """What is stale and why, and which files were skipped and why."""
        from momentlab.flows.staleness import stale_stages
        from momentlab.params import load_params
        from momentlab.pipeline import needed_for
        from momentlab.storage.lock import holder
        from momentlab.storage.tables import read_rows
        from momentlab.tasks.library import NoVideosError, list_videos

        snapshot, running = self.results(), holder(self.layout)
        videos = []
        with suppress(MomentlabError):  # Not made or not pulled yet, which `stale` reports.
            videos = read_rows(snapshot.file("videos"), ["video", "status", "reason"])
        try:
            stale = stale_stages(self.layout, needed_for(()))
        except (MomentlabError, OSError):
            if not running:
                raise
            stale = {}  # The run replaced a file as it was being read.
        others = {}
        with suppress(NoVideosError):
            others = dict(list_videos(self.layout, load_params(self.layout.params).scan).others.most_common())
        return Status(running, stale, [video for video in videos if video["status"] != "ok"], others)

    def search(
        self,
        query: "str | Image",
        video: str | None = None,
        top: int = 10,
        closest: bool = False,
        boxes: bool = False,
    ) -> "Moments":
        """The moments that a sentence describes or a picture resembles, best first.

        The list is empty when nothing matches, unless `closest` asks for the nearest anyway. With
        `boxes`, each moment also says where in each sampled frame it is.
        """
        from momentlab.media import Moments
        from momentlab.tasks.search import search

        if top < 1:
            raise MomentlabError(f"top must be at least 1, not {top}.")
        finder = self._finder()
        videos = None if video is None else [finder.catalogue.require(video)]
        found = search(finder, asked := _read(finder, query), videos, top, closest)
        return Moments((finder.with_boxes(moment, asked) for moment in found) if boxes else found, self.media)

    def boxes(self, query: "str | Image", moment: "Moment") -> list[dict[str, float]]:
        """The boxes of one result of a search."""
        finder = self._finder()
        finder.catalogue.require(moment.video)
        return finder.with_boxes(moment, _read(finder, query)).boxes

    def align(
        self, a: str, b: str, out: PathLike | None = None, plain: bool = False
    ) -> list[dict[str, float]]:
        """For each sampled step of `a`, the time in `b` that matches it. `out` gets the two side by side.

        It uses CARL's features if there are any, unless `plain` asks for the embeddings.
        """
        from momentlab.models.alignment import align
        from momentlab.tasks.takes import Takes

        takes = Takes(self.results(), self.layout, plain)
        pairs = align(takes.timeline(a), takes.timeline(b))
        if out is not None:
            from momentlab.formats.clips import write_side_by_side
            from momentlab.outputs import Outputs

            first, second = (self.media().source(takes.catalogue.require(name)) for name in (a, b))
            with Outputs(self.layout).writing(Path(out)) as scratch:
                write_side_by_side(first, second, pairs, scratch)
        return [{"a_seconds": one, "b_seconds": other} for one, other in pairs.round(3).tolist()]

    def similar(self, video: str, seconds: float, top: int = 10, plain: bool = False) -> "Moments":
        """The frame most like this one in each of the other videos, best first."""
        from momentlab.media import Moments
        from momentlab.tasks.takes import Takes

        return Moments(Takes(self.results(), self.layout, plain).similar(video, seconds, top), self.media)

    def score_phases(
        self, labels: PathLike, fit_on: PathLike | None = None, share: float = 1, plain: bool = False
    ) -> dict[str, Any]:
        """CARL's four measures of the frame features, against a table of video, start, end and phase."""
        from momentlab.formats.annotations import read_annotations
        from momentlab.tasks.takes import Takes

        fitted = None if fit_on is None else read_annotations(Path(fit_on))
        return Takes(self.results(), self.layout, plain).score_phases(
            read_annotations(Path(labels)), fitted, share
        )

    def labels(
        self, video: str | None = None, only_new: bool = False, most: int | None = None
    ) -> list[dict[str, Any]]:
        """Labels to review, the least sure first. `only_new` leaves out those that have a verdict."""
        from momentlab.reviewing import find_labels

        name = None if video is None else self.media().names.require(video)
        return find_labels(self.results(), self.layout, name, only_new=only_new, most=most)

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
        from momentlab.reviewing import correct

        changes = {"start_seconds": start_seconds, "end_seconds": end_seconds, "query": query}
        return correct(self.results(), self.layout, label_id, verdict, changes, revision)

    def media(self) -> "Media":
        """The library's frames and files."""
        from momentlab.media import Media

        return self._kept(Media)

    def relevance(self, query: "str | Image", video: str, words: bool = False) -> list[dict[str, Any]]:
        """A score for each sampled step of a video. With `words`, also CG-DETR's attention to each word."""
        finder = self._finder()
        video, asked = finder.catalogue.require(video), _read(finder, query)
        edges, curve = finder.timeline(video).edges.round(3).tolist(), finder.curve(video, asked).tolist()
        steps: list[dict[str, Any]] = [
            {"start_seconds": start, "end_seconds": end, "score": round(score, 4)}
            for start, end, score in zip(edges, edges[1:], curve, strict=False)
        ]
        for word, shares in finder.word_attention(video, asked) if words else []:
            for step, share in zip(steps, shares.tolist(), strict=True):
                step.setdefault("words", []).append((word, round(share, 4)))
        return steps

    def predict(
        self, queries: PathLike, out: PathLike | None = None, boxes: bool = False
    ) -> "list[Prediction]":
        """The best spans for each query of an annotation file, also written to `out` if it is given."""
        from momentlab.formats.annotations import read_annotations
        from momentlab.formats.predictions import format_predictions
        from momentlab.outputs import Outputs

        outputs = Outputs(self.layout, [Path(queries)])
        if out is not None:
            outputs.check(Path(out))
        predictions = self._finder().predict(read_annotations(Path(queries)), boxes)
        if out is not None:
            outputs.write_text(Path(out), format_predictions(predictions))
        return predictions

    def export(self, form: str, out: PathLike, least_confidence: float = 0) -> int:
        """Write the pseudo-labels in one of the field's formats, and return how many there were."""
        from momentlab.exporting import export

        return export(self.results(), self.layout, form, Path(out), least_confidence)

    def sql(self, query: str, revisions: Mapping[str, str] | None = None) -> "pyarrow.Table":
        """Run a query. `revisions`, such as {"old": "HEAD~1"}, adds tables such as `old.pseudo_labels`."""
        import pyarrow

        from momentlab.storage.sql import plain_errors

        with plain_errors(), self.connect(revisions, query) as connection:
            result = connection.sql(query)
            return pyarrow.table({}) if result is None else result.to_arrow_table()

    def connect(
        self, revisions: Mapping[str, str] | None = None, for_query: str | None = None
    ) -> "duckdb.DuckDBPyConnection":
        """A DuckDB connection with a view of each table, or of those that `for_query` needs.

        Later runs neither change it nor wait for it.
        """
        from momentlab.storage import sql

        snapshots = {name: Snapshot.at(self.layout, revision) for name, revision in (revisions or {}).items()}
        tables = sql.NAMES if for_query is None else sql.tables_for(for_query)
        return sql.connect({"main": self.results()} | snapshots, self.layout, tables)

    @contextmanager
    def _configured(
        self, command: str, params: Mapping[str, Any], **local: PathLike | None
    ) -> Iterator[None]:
        from momentlab.flows.project import check_room, portable_settings, prepare
        from momentlab.params import updated_text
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

    def _finder(self) -> "Finder":
        from momentlab.tasks.finder import Finder

        return self._kept(Finder)

    def _kept(self, make: Callable[[Snapshot, Layout], Any]) -> Any:
        """Made once for each set of results."""
        snapshot = self.results()
        if make not in self._loaded or self._loaded[make][0] != snapshot.lock_text:
            self._loaded[make] = (snapshot.lock_text, make(snapshot, self.layout))
        return self._loaded[make][1]


def _local_setting(layout: Layout, name: str, value: PathLike) -> str | None:
    if value == "off":
        return None
    if name == "ray":
        return str(value)
    path = Path(value).expanduser()
    if not (path.is_dir() or (name == "features" and path.is_file())):
        raise MomentlabError(f"The {name} folder {value} is missing, or is not a folder.")
    return layout.portable(value)


def _read(finder: "Finder", query: "str | Image") -> "Query":
    return finder.read_sentences([query])[0] if isinstance(query, str) else finder.read_picture(query)
