import errno
import os
import shutil
import socket
import threading

import pytest
from filelock import Timeout

from experiments import stored


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK], autouse=True)
def no_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr("fcntl.flock", refuse)


def test_a_lock_has_one_holder(tmp_path):
    with stored.lock(tmp_path, "run"), pytest.raises(Timeout):
        stored.lock(tmp_path, "run").acquire(blocking=False)


def test_the_lock_of_a_job_that_died_on_another_machine_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_LEASE_SECONDS", 0.2)
    with stored.lock(tmp_path / "before", "run"):
        shutil.copytree(tmp_path / "before/work", tmp_path / "work")
    (left,) = tmp_path.glob("work/run.*")
    assert socket.gethostname() in left.read_text()
    left.write_text(left.read_text().replace(socket.gethostname(), "another-node"))
    locks = [stored.lock(tmp_path, "run")]
    waiting = threading.Thread(target=stored.wait_for, args=[locks], daemon=True)
    waiting.start()
    waiting.join(60)
    assert not waiting.is_alive() and not left.exists()
