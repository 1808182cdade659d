"""Turn an automaton, which reads characters, into a table that reads UTF-8 byte by byte."""

from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import regex
from numpy.lib.stride_tricks import sliding_window_view

from bpe_fast import storage
from bpe_fast.arrays import Int64s, Integers, UInt8s, UInt32s, zeros
from bpe_fast.cache import cache_folder
from bpe_fast.kernels.text.scan import BACK, DROP, INVALID, MARKS, PUSH, ROW, ScanTable
from bpe_fast.pretokenization import automaton
from bpe_fast.pretokenization.patterns import Pretokenizer

_HERE = Path(__file__).parent
_SOURCES = [*_HERE.glob("automaton/*.py"), _HERE / "unicode.py", _HERE / "unicode_categories.txt"]
_NOT_UTF8 = -1
_MOST_ROWS = 1 << 14  # of 2 kB each


def scan_table(pretokenizer: Pretokenizer) -> ScanTable | None:
    """Return the table that runs a pattern, or None for one of a user's that needs `regex`."""
    if pretokenizer.is_built_in:
        return _built_in_table(pretokenizer.pattern)
    return _users_table(pretokenizer.pattern)


@cache
def _built_in_table(pattern: str) -> ScanTable:
    return _table_of(_cached_automaton(pattern))


@lru_cache(maxsize=8)
def _users_table(pattern: str) -> ScanTable | None:
    try:
        return _table_of(automaton.derive(pattern))
    except automaton.UnsupportedPatternError:
        return None


def _table_of(machine: automaton.Automaton) -> ScanTable:
    """Return the table with which the kernels run a pattern over UTF-8, one byte at a time.

    It has a row for each combination of a state of the pattern's automaton and a node of
    `_utf8_decoder`, which tracks a partly read character.
    """
    n_states, n_symbols = machine.next_state.shape
    targets, depths = _utf8_decoder(machine.symbol_of, n_symbols)
    if n_states * len(targets) > _MOST_ROWS:
        raise automaton.UnsupportedPatternError("the pattern needs too large a table")
    first_state = np.arange(n_states) * len(targets) * MARKS

    # What a byte does depends on the state and on its target: a symbol, a node, or neither.
    to_symbol = first_state[machine.next_state] + machine.drop * DROP + machine.push * PUSH
    to_node = first_state[:, None] + np.arange(len(targets)) * MARKS
    by_target = np.hstack([to_symbol, to_node, to_node[:, -1:]]).astype(np.uint32)
    moves = by_target.take(targets, axis=1)
    moves += (moves & PUSH) * (depths[:, None] * BACK).astype(np.uint32)

    final_drop = np.full((n_states, len(targets)), INVALID, np.int8)
    final_drop[:, 0] = machine.final_drop
    rows, states = _row_for_each_move(moves.reshape(-1, 256))
    return ScanTable(rows, final_drop.ravel()[states], machine.symbol_of, machine.restart_pairs())


def _row_for_each_move(moves: UInt32s) -> tuple[UInt32s, Int64s]:
    """Lay a table out as `ScanTable.moves`, and return that and the state of each of its rows.

    `moves[state, byte]` is the next state times MARKS, plus a mark.
    """
    occurs = np.zeros(len(moves) * MARKS, bool)
    occurs[0] = occurs[moves] = True
    distinct, renamed = np.flatnonzero(occurs), np.zeros(len(occurs), np.uint32)
    states, marks = np.divmod(distinct, MARKS)
    renamed[distinct] = np.arange(len(distinct)) * ROW + marks
    rows = zeros((len(distinct) + 1) * ROW, np.uint32)
    sliding_window_view(rows, 256, writeable=True)[renamed[distinct]] = renamed[moves[states]]
    waiting = rows[-ROW:]
    waiting[:], waiting[0x80:0xC0] = rows[:ROW], len(rows) - ROW
    return rows, states


def _cached_automaton(pattern: str) -> automaton.Automaton:
    folder = cache_folder(_SOURCES, regex.__version__)
    if folder is None:
        return automaton.derive(pattern)
    path = folder / f"{sha256(pattern.encode()).hexdigest()[:16]}.npz"
    with suppress(OSError, EOFError, ValueError, BadZipFile), np.load(path) as arrays:
        return automaton.Automaton(*arrays.values())
    machine = automaton.derive(pattern)
    with suppress(OSError), storage.atomic_file(path) as temporary:
        np.savez(temporary, *machine)
    return machine


def _utf8_decoder(symbol_of: UInt8s, n_symbols: int) -> tuple[Integers, Int64s]:
    """Build the smallest trie that takes a character's UTF-8 bytes to its symbol.

    A symbol is a class of characters, numbered below `n_symbols`, and `symbol_of` has that of each
    code point. The result is `(targets, depths)`. `targets[node, byte]` is a symbol if the byte
    ends a character, `n_symbols` plus the next node if more must follow, and otherwise `_NOT_UTF8`.
    `depths[node]` is the number of bytes read so far. Node 0 is the root. The last node is a trap
    that nothing leaves.
    """
    nodes = [np.full(256, _NOT_UTF8, np.int16)]
    depths = [0]
    target_of: dict[tuple[int, bytes], int] = {}

    def add_node(children: Integers, depth: int) -> int:
        key = (depth, children.tobytes())
        if key not in target_of:
            target_of[key] = n_symbols + len(nodes)
            nodes.append(np.full(256, _NOT_UTF8, np.int16))
            nodes[-1][0x80:0xC0] = children
            depths.append(depth)
        return target_of[key]

    root = nodes[0]
    root[:0x80] = symbol_of[:0x80]
    # Bytes in a character, the first lead byte, and the code points that take that many bytes.
    forms = [(2, 0xC0, 0x80, 0x800), (3, 0xE0, 0x800, 0x10000), (4, 0xF0, 0x10000, 0x110000)]
    for length, lead, start, stop in forms:
        level = np.full(2 ** (5 * length + 1), _NOT_UTF8, np.int16)
        level[start:stop] = symbol_of[start:stop]
        level[0xD800:0xE000] = _NOT_UTF8  # surrogates
        for depth in reversed(range(1, length)):
            groups = level.reshape(-1, 64)
            # Long stretches of code points are alike, so look only where a group differs.
            changes = np.append(True, (groups[1:] != groups[:-1]).any(axis=1))
            added = np.array([add_node(group, depth) for group in groups[changes]], np.int16)
            level = added[np.cumsum(changes) - 1]
        root[lead : lead + len(level)] = level
    return np.stack([*nodes, np.full(256, _NOT_UTF8)]), np.array([*depths, 0])
