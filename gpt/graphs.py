"""Record a GPU's work as a CUDA graph, so that repeating it costs one launch and not hundreds.

On any other device the work is simply done.
"""

from collections.abc import Callable, Sequence

import torch

_WARM_UP_CALLS = 2  # which compile, choose kernels and make the optimizers' state


class Graph:
    """Does the same work again and again: as it is at first, and then by replaying a recording.

    A replay runs no Python. So the work must take its inputs from tensors that stay in place, leave
    its results in such tensors, and never wait for the device.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._recording: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    def run(self, work: Callable[[], None]) -> None:
        """Do the work, which must be the same at every call."""
        self._calls += 1
        if self._stream is None:
            work()
        elif self._calls <= _WARM_UP_CALLS:
            _on_streams([self._stream], [work])
        else:
            with torch.cuda.device(self._stream.device):
                self._recording = self._recording or self._record(work)
                self._recording.replay()

    def _record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        recording = torch.cuda.CUDAGraph()
        # Other threads, such as NCCL's watchdog, may go on using the GPU meanwhile.
        with torch.cuda.graph(recording, stream=self._stream, capture_error_mode="thread_local"):
            work()
        return recording


class Lanes:
    """Does `count` independent tasks side by side, since one of small kernels leaves a GPU idle."""

    def __init__(self, device: torch.device, count: int) -> None:
        self._streams = [torch.cuda.Stream(device) for _ in range(count) if device.type == "cuda"]

    def run(self, tasks: Sequence[Callable[[], None]]) -> None:
        """Do the tasks, none of which may write a tensor that another uses."""
        if self._streams:
            _on_streams(self._streams, tasks)
        else:
            for task in tasks:
                task()


def _on_streams(streams: Sequence[torch.cuda.Stream], tasks: Sequence[Callable[[], None]]) -> None:
    """Queue each task on its own stream, after the work so far and before the work to come."""
    main = torch.cuda.current_stream(streams[0].device)
    for stream, task in zip(streams, tasks, strict=True):
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            task()
    for stream in streams:
        main.wait_stream(stream)
