"""Read many files into a spool. A faulty file is left out whole, and the others are still read."""

from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from tqdm import tqdm

from bpe_fast.errors import InputError
from bpe_fast.storage import is_arrow_of
from data_prep.audit import Audit
from data_prep.document import Entry, Source
from data_prep.formats import (
    OTHER_LANGUAGE,
    read_source,
    read_whole,
    reason_in_name,
    reason_to_skip,
)
from data_prep.settings import Settings
from data_prep.spool import Spool

# Files in this range of sizes are read in other processes, if they come to enough. Smaller ones
# are not worth the trip, and larger ones are streamed.
_POOLED_SIZES = range(1 << 12, 1 << 23)
_WORTH_A_POOL = 1 << 23
_FILES_AHEAD = 64
_BYTES_AHEAD = 1 << 26

# Otherwise glibc hands each file's memory back to the system, and faults it in again for the next.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
}

Read = Callable[[Counter[str]], Generator[Entry, None, None]]  # it counts what it drops


def read_sources(
    sources: list[Source], spool: Spool, settings: Settings, audit: Audit, progress: bool
) -> None:
    """Add the documents of each file to the spool, and record in the audit what was left out."""
    wanted = []
    for source in sources:
        if reason := reason_to_skip(source):
            audit.skipped[source.name] = reason
        elif (
            source.path.suffix == ".arrow"
            and not source.was_named
            and is_arrow_of(source.path, "corpus")
        ):
            audit.skipped[source.name] = "a corpus, which is read only if you name it"
        else:
            wanted.append(source)
    hidden = None if progress else True
    with closing(_reads(wanted, settings)) as reads:  # so that no worker still has a file open
        pairs = zip(wanted, reads, strict=True)
        for source, read in tqdm(
            pairs, "Reading", len(wanted), False, unit=" files", disable=hidden
        ):
            _add(source, read, spool, settings, audit)


def _add(source: Source, read: Read, spool: Spool, settings: Settings, audit: Audit) -> None:
    """Add one file's documents to the spool, or record in the audit why it gave none."""
    dropped: Counter[str] = Counter()
    try:
        with closing(read(dropped)) as entries:
            n_documents = spool.add(entries)
    except InputError as error:
        audit.fault(source.name, str(error), settings.strict)
        return
    audit.dropped += dropped
    if n_documents:
        audit.files_read += 1
    else:
        reason = OTHER_LANGUAGE if dropped["other languages"] else "no text"
        audit.skipped[source.name] = reason_in_name(source, settings) or reason


def _reads(sources: list[Source], settings: Settings) -> Generator[Read, None, None]:
    """Yield for each file, in order, a function that returns its documents.

    The function takes a counter, to which it adds the characters that it leaves out, and gives
    entries as `read_source` does. If there is enough text, worker processes read ahead, and the
    function only collects their result.
    """
    sizes = [source.path.stat().st_size if source.path.exists() else 0 for source in sources]
    if sum(size for size in sizes if size in _POOLED_SIZES) < _WORTH_A_POOL:
        yield from (partial(read_source, source, settings) for source in sources)
        return
    from loky import cpu_count  # slow to import, and of no use for little text

    from data_prep.workers import worker_pool

    pool = worker_pool(min(cpu_count(), 16), _KEEP_FREED_MEMORY)
    ahead: deque[tuple[Read, int]] = deque()  # with the bytes that each holds in memory
    try:
        for source, size in zip(sources, sizes, strict=True):
            if size in _POOLED_SIZES:
                ahead.append((partial(_collect, pool.submit(read_whole, source, settings)), size))
            else:
                ahead.append((partial(read_source, source, settings), 0))
            while len(ahead) > _FILES_AHEAD or sum(held for _, held in ahead) > _BYTES_AHEAD:
                yield ahead.popleft()[0]
        yield from (read for read, _ in ahead)
    finally:
        pool.shutdown(kill_workers=True)


def _collect(
    future: Future[tuple[list[Entry], Counter[str]]], dropped: Counter[str]
) -> Generator[Entry, None, None]:
    entries, more = future.result()
    dropped += more
    yield from entries
