"""The two views that change without a run: `corrections`, and `labels`, which has them applied."""

import json

import duckdb

from momentlab.storage.corrections import COLUMNS, UNREVIEWED, read_corrections
from momentlab.storage.layout import Layout

# A video is known by its content, so a correction follows it when it is renamed.
_CORRECTIONS = f"""
create view corrections as
select saved.* replace (coalesce(videos.video, saved.video) as video)
from _saved.lines as saved left join videos using (video_id)
where verdict != '{UNREVIEWED}'
"""

# A correction stands in for the label that has its first words and overlaps its first span best, by
# at least half. That is the same label until the events move.
_LABELS = f"""
create view labels as
with drafts as (
    select *, md5(concat_ws('|', video_id, start_seconds, end_seconds, query))[:16] as label_id
    from pseudo_labels
), pairs as (
    select c.label_id, d.video_id, d.event_id,
        (least(d.end_seconds, original_end_seconds) - greatest(d.start_seconds, original_start_seconds))
        / (greatest(d.end_seconds, original_end_seconds) - least(d.start_seconds, original_start_seconds))
        as iou
    from corrections as c join pseudo_labels as d on d.video_id = c.video_id and d.query = original_query
), covered as (
    select label_id, video_id, first(event_id order by iou desc, event_id) as event_id
    from pairs where iou >= 0.5 group by all
)
select video, video_id, label_id, event_id, start_seconds, end_seconds, nouns, verbs, query, confidence,
    '{UNREVIEWED}' as verdict
from drafts anti join covered using (video_id, event_id)
union all
select video, video_id, label_id, event_id, start_seconds, end_seconds, nouns, verbs, query, 1, verdict
from corrections left join covered using (label_id, video_id) semi join videos using (video_id)
where verdict != 'rejected'
"""


def add_label_views(connection: duckdb.DuckDBPyConnection, layout: Layout) -> None:
    rows = list(read_corrections(layout).values())
    shape = [COLUMNS | {"revision": "bigint"}]
    parsed = f"unnest(from_json($1, '{json.dumps(shape)}'), max_depth := 2)"
    connection.execute("attach ':memory:' as _saved")  # Out of the way of `show tables`.
    connection.execute(f"create table _saved.lines as select {parsed}", [json.dumps(rows)])
    connection.execute(_CORRECTIONS)
    connection.execute(_LABELS)
