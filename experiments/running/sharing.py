"""Locks, by which processes that share a study's folder do each piece of work once."""

from pathlib import Path

from filelock import BaseFileLock, FileLock


def lock(study: Path, name: str) -> BaseFileLock:
    """The operating system frees it when its holder dies."""
    (study / "work").mkdir(parents=True, exist_ok=True)
    return FileLock(study / "work" / f"{name}.lock")
