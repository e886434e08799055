"""The views that change without a run: `corrections`; `labels`, which has them applied; `label_precision`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from momentlab.metrics.sense import same_sense
from momentlab.storage.corrections import CORRECTIONS, UNREVIEWED
from momentlab.storage.layout import Layout
from momentlab.storage.sql import fetch, save_rows

LABEL_ID = "md5(concat_ws('|', video_id, start_seconds, end_seconds, query))[:16]"
LEAST_JUDGED = 0.9  # So much of a sample must have a verdict. The rest was skipped.
Z = 1.96

# A video is known by its content, so a correction follows it when it is renamed.
_CORRECTIONS = f"""
create view corrections as
select saved.* replace (coalesce(videos.video, saved.video) as video)
from _saved.lines as saved left join videos using (video_id)
where verdict != '{UNREVIEWED}'
"""

_OVERLAPS = f"""
with drafts as (
    select distinct video_id, event_id, start_seconds, end_seconds, query, {LABEL_ID} as draft_id
    from {{table}} semi join corrections using (video_id)
)
select label_id, draft_id, event_id, verdict, c.query, original_query, d.query as draft_query,
    least(d.end_seconds, original_end_seconds) - greatest(d.start_seconds, original_start_seconds) as shared,
    d.end_seconds - d.start_seconds as draft_seconds,
    original_end_seconds - original_start_seconds as original_seconds
from (select distinct * exclude (video) from corrections) as c join drafts as d using (video_id)
where shared > 0 order by shared / (draft_seconds + original_seconds - shared) desc, event_id
"""

_LABELS = f"""
create view labels as
with drafts as (select *, {LABEL_ID} as label_id from pseudo_labels),
events as (select label_id, first(event_id order by place) as event_id from _saved.pseudo_labels group by all)
select video, video_id, label_id, event_id, start_seconds, end_seconds, nouns, verbs, query, confidence,
    '{UNREVIEWED}' as verdict
from drafts anti join _saved.pseudo_labels as settled on settled.draft_id = drafts.label_id
union all
select video, video_id, label_id, event_id, start_seconds, end_seconds, nouns, verbs, query, 1, verdict
from corrections left join events using (label_id) semi join videos using (video_id)
where verdict != 'rejected'
"""

# Ids are hashes, so the labels with the lowest are a random sample. It runs as far as the verdicts do.
_PRECISION = f"""
create view label_precision as
with drafts as (select distinct {LABEL_ID} as label_id, confidence from pseudo_labels),
verdicts as (
    select distinct label_id, verdict != 'rejected' and query = original_query as is_true from corrections
), drawn as (
    select *, row_number() over by_id as place, count(is_true) over by_id as judged
    from drafts left join verdicts using (label_id)
    where is_true is not null or label_id not in (select draft_id from _saved.pseudo_labels)
    window by_id as (order by label_id)
), sample_size as (
    select max(place) as size from drawn where is_true is not null and judged >= {LEAST_JUDGED} * place
), sampled as (
    select is_true, confidence as sureness, case
        when confidence < 0.5 then 'below 0.5' when confidence < 0.8 then '0.5 to 0.8' else '0.8 and above'
    end as band
    from drawn, sample_size where is_true is not null and place <= size
), counted as (
    select band, count(*) as judged, avg(is_true::int) as share, max(sureness) as sureness
    from sampled group by rollup (band) having count(*) > 0
), wilson as (
    select *, {Z**2} / judged as pull, (share + pull / 2) / (1 + pull) as centre,
        sqrt(pull * share * (1 - share) + pull ** 2 / 4) / (1 + pull) as reach
    from counted
)
select coalesce(band, 'all') as confidence, judged, round(100 * share, 1) as value,
    round(100 * greatest(0, centre - reach), 1) as low, round(100 * (centre + reach), 1) as high
from wilson order by band is null desc, sureness desc
"""


def add_label_views(connection: duckdb.DuckDBPyConnection, layout: Layout) -> None:
    rows = list(CORRECTIONS.read(layout).values())
    save_rows(connection, "lines", {**CORRECTIONS.columns, "revision": "bigint"}, rows)
    connection.execute(_CORRECTIONS)
    note_settled(connection, "pseudo_labels")
    connection.execute(_LABELS)
    connection.execute(_PRECISION)


def note_settled(connection: duckdb.DuckDBPyConnection, table: str) -> None:
    """Make `_saved.TABLE`, which pairs each correction with the labels of `table` that it stands in for."""
    overlaps = defaultdict(list)
    for pair in fetch(connection, _OVERLAPS.format(table=table)):
        overlaps[pair["label_id"]].append(pair)
    is_dense = table != "pseudo_labels"
    pairs = (pair for group in overlaps.values() for pair in _settled(group, is_dense))
    columns = {"label_id": "varchar", "draft_id": "varchar", "event_id": "bigint", "place": "bigint"}
    save_rows(connection, table, columns, [pair | {"place": place} for place, pair in enumerate(pairs)])


def _settled(pairs: Sequence[dict[str, Any]], is_dense: bool) -> Iterator[dict[str, Any]]:
    """A verdict is on its own label. Once a run has changed that, it is on those that say the same there."""
    own = [pair for pair in pairs if pair["draft_id"] == pair["label_id"]]
    if own and not is_dense:
        yield from own
        return
    for pair in pairs:
        was_wrong = pair["verdict"] == "rejected" or pair["query"] != pair["original_query"]
        # A longer label repeats a mistake that it holds, but it adds to something right.
        seconds = min(pair["draft_seconds"], pair["original_seconds"]) if was_wrong else pair["draft_seconds"]
        wordings = {pair["original_query"], pair["query"]}
        if pair["shared"] >= seconds / 2 and any(same_sense(pair["draft_query"], one) for one in wordings):
            yield pair
