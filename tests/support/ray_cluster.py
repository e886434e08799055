"""Serves a Ray cluster of two nodes on loopback, and writes its address to a file."""

import os
import sys
import time
from pathlib import Path


def main(folder):
    # Without this file Ray's head asks cloud metadata services where it is, even with reporting off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=str(folder), RAY_USAGE_STATS_ENABLED="0")
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0", "this keeps Ray on loopback"
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, num_gpus=0, include_dashboard=False, object_store_memory=100 << 20)
    (folder / "address").write_text(cluster.address)
    time.sleep(900)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
