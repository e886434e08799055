"""What each stage of a run did. Stages have processes of their own, so they leave word in a file."""

from pathlib import Path

from momentlab.storage.files import read_memo, write_json
from momentlab.storage.layout import Layout


def clear_outcomes(layout: Layout) -> None:
    _path(layout).unlink(missing_ok=True)


def record_outcome(layout: Layout, stage: str, videos: int | None = None, computed: int = 0) -> int:
    """Returns `computed` in all, as a cluster or `frames` may have done the work before the stage began."""
    outcomes = read_outcomes(layout)
    earlier = outcomes.get(stage, {}).get("computed", 0)
    outcomes[stage] = (
        {} if videos is None else {"videos": videos, "computed": min(earlier + computed, videos)}
    )
    write_json(_path(layout), outcomes)
    return outcomes[stage].get("computed", 0)


def read_outcomes(layout: Layout) -> dict[str, dict[str, int]]:
    return read_memo(_path(layout))


def _path(layout: Layout) -> Path:
    return layout.local / "outcomes.json"
