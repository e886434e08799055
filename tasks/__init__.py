"""One module for each stage, named as in `dvc.yaml`, and the few helpers that they share.

A stage's module has `run(job)`. A per-video stage has `fill(job, slots)` instead, which computes
the videos that the store lacks, and may have `notes(job)` for its table's header.
"""
