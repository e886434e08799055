"""A module or a package for each stage, named as in `dvc.yaml`, and `shared`.

A stage has `run(job)`. A per-video stage has `fill(job, slots)` instead, which computes the videos
that the store lacks. It may also have `notes(job)`, for its table's header; `finish(job, parts)`,
which writes its other outputs and returns the parts that go into the table; and `follow_up(job)`,
for when that table is there.
"""
