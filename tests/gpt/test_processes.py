import os
import socket
import subprocess
import sys

import pytest

# Closing the group waits for the others, as it does with NCCL.
SCRIPT = """
import sys, torch
from gpt import processes

destroy = torch.distributed.destroy_process_group
def destroy_together():
    print("closing", flush=True)
    torch.distributed.barrier()
    destroy()
torch.distributed.destroy_process_group = destroy_together
processes.add_up(torch.ones(1))
if sys.argv[1] == "fail":
    processes._SECONDS_TO_LEAVE = 0.1
    sys.exit(3) if processes.rank() else sys.stdin.read()
"""


@pytest.mark.parametrize(("how", "ending"), [("fail", (3, "")), ("finish", (0, "closing\n"))])
def test_a_process_waits_for_the_others_only_if_they_are_ending_too(how, ending):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}

    def start(rank):
        environment = {**os.environ, **address, "WORLD_SIZE": "2", "RANK": rank}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        line = [sys.executable, "-c", SCRIPT, how]
        return subprocess.Popen(line, env=environment, text=True, **pipes)

    with start("0") as leader, start("1") as other:
        try:
            printed = other.communicate(timeout=100)[0]
        finally:
            leader.kill()
            other.kill()
    assert (other.returncode, printed) == ending
