"""Filling the store on a Ray cluster. Workers are sent paths, and reach the workspace on shared storage."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import settings, task
from prefect.cache_policies import NO_CACHE

from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError, TransientError
from momentlab.flows.dvc.stage_command import explain
from momentlab.params_file import load_params
from momentlab.stages import STAGES
from momentlab.storage.layout import Layout
from momentlab.storage.outcomes import record_outcome
from momentlab.storage.store import Slot, Store
from momentlab.tasks.embed import precision_of
from momentlab.tasks.shared import runner
from momentlab.tasks.shared.job import Job

try:
    import ray
    from prefect_ray import RayTaskRunner
    from prefect_ray.context import remote_options
except ImportError:
    raise MomentlabError("Ray needs momentlab's `ray` extra. Install it, or run with --ray off.") from None

SHARDS_PER_NODE = 4  # Several, so that a slow or lost node holds up only a little.
MOST_VIDEOS_IN_SHARD = 200


def ray_runner(address: str) -> Any:
    """Connects to a running cluster. momentlab never starts one."""
    try:
        ray.init(address, namespace="prefect", logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise MomentlabError(
            f"Cannot reach Ray at {address}: {error} From outside the cluster, give ray://HOST:10001. "
            "Run with --ray off to work here."
        ) from None
    on_loopback = "//127.0.0.1:" in settings.PREFECT_API_URL.value()
    if on_loopback and len({node["NodeManagerAddress"] for node in _nodes()}) > 1:
        raise MomentlabError(
            "Ray's workers report to Prefect. Set PREFECT_API_URL to a server that all can reach."
        )
    return RayTaskRunner(address)


def fill_on_cluster(layout: Layout, name: str, force: bool) -> None:
    job = Job(layout, load_params(layout.params), STAGES[name], force)
    slots, missing = runner.plan(job)
    if not missing:
        return
    nodes = [node["Resources"] for node in _nodes() if node["Resources"].get("CPU")]
    if not nodes:
        raise TransientError(f"The {name} stage failed. The Ray cluster has no node with a CPU.")
    wanted_shards = max(SHARDS_PER_NODE * len(nodes), math.ceil(len(missing) / MOST_VIDEOS_IN_SHARD))
    shards = min(len(missing), wanted_shards)
    say(f"{name}: {count(len(missing), 'video')} in {count(shards, 'shard')} on {count(len(nodes), 'node')}")
    # A shard uses every core that it can see, so it asks for a whole node, or for a GPU.
    on_gpu = job.stage.uses_gpu and any(node.get("GPU") for node in nodes)
    if on_gpu and job.stage.precision and precision_of(job) == "int8":
        say(f"{name}: int8 runs on the CPUs. Set {job.stage.precision}=half to use the cluster's GPUs.")
        on_gpu = False
    needs = {"num_gpus": 1} if on_gpu else {"num_cpus": min(node["CPU"] for node in nodes)}
    with remote_options(max_calls=0, **needs):  # 0 keeps a worker, and its models, between shards.
        futures = [fill_shard.submit(str(layout.root), name, missing[i::shards]) for i in range(shards)]
    # Every shard is waited for, so that none is still writing when the stage is tried again.
    outcomes = [future.result(raise_on_failure=False) for future in progress(futures, name, shards, "shard")]
    for outcome in filter(None, outcomes):
        cause = outcome if isinstance(outcome, MomentlabError | OSError) else TransientError(outcome)
        raise explain(name, cause)
    record_outcome(layout, name, videos=len(slots), computed=len(missing))


@task(cache_policy=NO_CACHE, persist_result=False, task_run_name="{name}-shard")
def fill_shard(workspace: str, name: str, slots: Sequence[Slot]) -> None:
    if not Path(workspace).is_dir():
        raise MomentlabError(
            f"{os.uname().nodename} cannot see {workspace}. Put the workspace on shared storage."
        )
    layout = Layout.at(workspace)
    job = Job(layout, load_params(layout.params), STAGES[name])
    # Ray runs a shard again if its worker dies, and then some of it is done already.
    runner.fill(job, Store(layout, job.stage.main_output).missing(slots))


def _nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]
