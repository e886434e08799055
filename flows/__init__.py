"""Orchestration. DVC judges what is stale; Prefect adds schedules, retries, history and fan-out."""
