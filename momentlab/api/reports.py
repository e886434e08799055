"""What `status` and `run` tell their caller."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from momentlab.console import roughly
from momentlab.errors import MomentlabError
from momentlab.flows.dvc.staleness import stale_stages
from momentlab.library.listing import NoVideosError, list_videos
from momentlab.models.query_check import warning_about
from momentlab.models.training.checkpoints import read_about
from momentlab.params_file import load_params
from momentlab.stages import needed_for
from momentlab.storage.forecast import Forecast
from momentlab.storage.layout import Layout
from momentlab.storage.lock import holder
from momentlab.storage.outcomes import read_outcomes
from momentlab.storage.results import Snapshot
from momentlab.storage.tables import read_rows


@dataclass(frozen=True)
class Status:
    running: str | None  # Who holds the workspace.
    stale: dict[str, list[str]]  # Why each stale stage would run.
    troubled: list[dict[str, str]]  # The `video`, `status` and `reason` of each file not read whole.
    other_files: dict[str, int]  # How many of each extension were not taken for videos.
    model_warning: str | None  # If the trained model does no better than with shuffled queries.
    seconds_left: float | None = None  # In the whole of a run that is under way, roughly.

    @property
    def progress(self) -> str | None:
        left = f", with {roughly(self.seconds_left)} left" if self.seconds_left else ""
        return self.running and self.running + left


@dataclass(frozen=True)
class RunReport:
    """Each stage that the run needed is in one of the first three."""

    ran: list[str]
    reused: list[str]  # Up to date, or restored from DVC's cache.
    skipped: list[str]  # Switched off by the parameters.
    videos_computed: dict[str, int]  # By each per-video stage that ran.
    videos_reused: dict[str, int]
    videos_skipped: dict[str, str]  # The reason for each file that could not be read.


def status_of(layout: Layout) -> Status:
    running = holder(layout)
    troubled = [*_troubled_videos(layout), *_unheard(layout)]
    try:
        stale = stale_stages(layout, needed_for(()))
    except MomentlabError, OSError:
        if not running:
            raise
        stale = {}  # The run replaced a file as it was being read.
    other_files = {}
    with suppress(NoVideosError):
        listing = list_videos(layout, load_params(layout.params).scan)
        other_files = dict(listing.others.most_common())
    seconds_left = Forecast(layout).seconds_left if running else None
    return Status(running, stale, troubled, other_files, _model_warning(layout), seconds_left)


def report_of_run(layout: Layout, targets: Sequence[str]) -> RunReport:
    params = load_params(layout.params)
    outcomes = read_outcomes(layout)
    stages = needed_for(targets)
    on = [stage.name for stage in stages if stage.is_on(params)]
    per_video = {name: outcome for name, outcome in outcomes.items() if "videos" in outcome}
    unreadable = [video for video in _troubled_videos(layout) if video["status"] == "skipped"]
    return RunReport(
        ran=[name for name in on if name in outcomes],
        reused=[name for name in on if name not in outcomes],
        skipped=[stage.name for stage in stages if stage.name not in on],
        videos_computed={name: outcome["computed"] for name, outcome in per_video.items()},
        videos_reused={name: outcome["videos"] - outcome["computed"] for name, outcome in per_video.items()},
        videos_skipped={video["video"]: video["reason"] for video in unreadable},
    )


def _troubled_videos(layout: Layout) -> list[dict[str, str]]:
    with suppress(MomentlabError):  # Not made, or not pulled yet.
        videos = read_rows(Snapshot.current(layout).file("videos"), ["video", "status", "reason"])
        return [video for video in videos if video["status"] != "ok"]
    return []


def _unheard(layout: Layout) -> list[dict[str, str]]:
    with suppress(MomentlabError):  # Not made, or not pulled yet.
        rows = read_rows(Snapshot.current(layout).file("unheard"), ["video", "reason"])
        return [{"video": row["video"], "status": "unheard", "reason": row["reason"]} for row in rows]
    return []


def _model_warning(layout: Layout) -> str | None:
    with suppress(MomentlabError):  # Not trained, or not pulled yet.
        return warning_about(read_about(Snapshot.current(layout).file("model")))
    return None
