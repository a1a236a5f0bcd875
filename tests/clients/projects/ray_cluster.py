"""Starts a Ray cluster of two worker nodes, runs the example on it, and kills a worker once results appear.

Arguments: the example and its own. It prints whether Ray replaced the worker.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from ray.cluster_utils import Cluster

example, model, source, destination = sys.argv[1:]


def workers():
    """This runs in a namespace of its own, so every process that it sees is one that it started."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if b"Predictor" in (entry / "cmdline").read_bytes():
                found.append(int(entry.name))
        except OSError:
            continue
    return sorted(found)


memory = {"object_store_memory": 200 << 20}
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **memory})
for _ in range(2):
    cluster.add_node(num_cpus=2, **memory)
job = subprocess.Popen([sys.executable, example, model, source, destination, "--address", cluster.address], stdout=2)
while job.poll() is None and not (list(Path(destination).glob("*.parquet")) and len(workers()) == 2):
    time.sleep(0.05)
before, replaced = workers(), False
if job.poll() is None:
    os.kill(before[0], signal.SIGKILL)
while job.poll() is None and not replaced:
    replaced = bool(set(workers()) - set(before))
    time.sleep(0.05)
print(f"replaced: {replaced}")
status = job.wait()
cluster.shutdown()
sys.exit(status)
