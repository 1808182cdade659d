import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from data_prep.workers import worker_pool

PARENT = """
import os, time
from data_prep.workers import worker_pool

pool = worker_pool(1, {})
worker = pool.submit(os.getpid).result()
%s
print(worker, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("work", ["", "pool.submit(time.sleep, 600)"], ids=["idle", "busy"])
def test_workers_end_when_their_parent_is_killed(work):
    with subprocess.Popen([sys.executable, "-c", PARENT % work], stdout=subprocess.PIPE) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
        try:  # the worker shares the pipe, so that it is closed only once the worker has ended
            assert parent.communicate(timeout=60)[0] == b""
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGTERM)
            raise


# loky watches a worker's memory only through psutil. This one finds 1 GB more at each call.
PSUTIL = """
import itertools, types
sizes = itertools.count(0, 10**9)
class Process:
    def __init__(self, pid): pass
    def memory_info(self): return types.SimpleNamespace(rss=next(sizes))
"""


def test_a_worker_that_grows_is_kept(tmp_path):
    (tmp_path / "psutil.py").write_text(PSUTIL)
    with worker_pool(1, {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}) as pool:
        first = pool.submit(os.getpid).result()
        pool.submit(time.sleep, 1.1).result()  # loky looks at most once a second
        assert pool.submit(os.getpid).result() == first
