"""Progress bars, for work that turns out to be long."""

from typing import Any

from tqdm import tqdm


def progress_bar(show: bool, action: str, unit: str, total: int | None = None) -> "tqdm[Any]":
    """A bar that appears after half a second, on a terminal only, and clears itself."""
    hidden = None if show else True
    return tqdm(
        desc=action, unit=unit, total=total, unit_scale=True, delay=0.5, leave=False, disable=hidden
    )
