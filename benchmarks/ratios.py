"""Express benchmark times as ratios between bpe-fast and the fastest other library."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple


class Ratio(NamedTuple):
    """The median times of a bpe-fast contestant and its fastest peer in one benchmark group."""

    group: str
    ours: str
    seconds: float
    peer: str
    peer_seconds: float

    @property
    def times_faster(self):
        return self.peer_seconds / self.seconds

    def __str__(self):
        return (
            f"{self.group:<32}{self.ours:<19}{self.seconds:8.4f} s  "
            f"{self.peer:<24}{self.peer_seconds:8.4f} s  {self.times_faster:6.2f}x"
        )


def medians(runs):
    """Yield (group, contestant, median seconds) rows from the runs that pytest-benchmark saves."""
    for run in runs:
        alone = {run["name"]: [run["stats"]["median"]]}
        for name, seconds in run["extra_info"].get("seconds", alone).items():
            yield run["group"], name, median(seconds)


def ratios(results):
    """Yield a `Ratio` for each bpe-fast contestant, from (group, contestant, median seconds) rows.

    A contestant that starts from Python strings is compared with gigatoken starting from strings
    too, and not from bytes.
    """
    groups = defaultdict(dict)
    for group, name, seconds in results:
        groups[group][name] = seconds
    for group, times in groups.items():
        for ours in (name for name in times if name.startswith("bpe-fast")):
            peers = {name: t for name, t in times.items() if not name.startswith("bpe-fast")}
            if ours.endswith("from str") and "gigatoken from str" in peers:
                del peers["gigatoken"]
            if peers:
                best = min(peers, key=peers.get)
                yield Ratio(group, ours, times[ours], best, peers[best])
