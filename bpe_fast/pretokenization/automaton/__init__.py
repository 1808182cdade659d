"""Derive from a pre-tokenizer's pattern a machine that finds the same pieces in one pass.

A *cut* is the start of a piece. Patterns look ahead, so the machine keeps a stack of the cuts that
are still possible: at each character it drops those that have been ruled out, and may push a cut
before that character. In `a  b` it pushes a cut before the second space, which a third space would
replace and the end of the text would drop.

The construction is exact, and a pattern that it cannot follow is refused. `syntax` parses the
pattern, `alphabet` sorts the characters into symbols, and `search` lists the attempts at cutting a
text that can be under way at once. Here the cuts of those attempts are put on one stack, and the
machine is made as small as it can be.
"""

from typing import NamedTuple

import numpy as np
import regex

from bpe_fast.arrays import Bools, Int64s, UInt8s
from bpe_fast.pretokenization.automaton.alphabet import alphabet_of, check_first_characters
from bpe_fast.pretokenization.automaton.search import Budget, Search, explore
from bpe_fast.pretokenization.automaton.syntax import UnsupportedPatternError, can_be_empty, parse

__all__ = ["INVALID_BYTE", "Automaton", "UnsupportedPatternError", "derive"]

INVALID_BYTE = 0xDC80  # the first of the 128 code points that stand for bytes that are not UTF-8

_MOST_STATES = 200  # since each takes up to a megabyte in the scanner's table
_MOST_PENDING = 31  # since the scanner has five bits for the number of cuts to drop
_MOST_STEPS = 300_000  # of about a microsecond each

# The cuts that may yet be dropped, oldest first. Each is given as the attempts that make it.
type _Stack = tuple[frozenset[int], ...]


class Automaton(NamedTuple):
    """A machine that reads symbols: classes of characters that the pattern treats alike.

    It starts in state 0. The three tables of moves are indexed by state and then by symbol.

    Attributes:
        symbol_of: The symbol of each code point.
        next_state: The state after reading the symbol.
        drop: How many cuts to take off the stack.
        push: 1 to then push a cut before this character, and otherwise 0.
        final_drop: For each state, how many cuts to take off if the text ends there.
    """

    symbol_of: UInt8s
    next_state: Int64s
    drop: Int64s
    push: Int64s
    final_drop: Int64s

    def cuts(self, text: str) -> list[int]:
        """Run the machine in Python, and return where the text's pieces start."""
        stack, state = list[int](), 0
        for place, character in enumerate(text):
            move = state, self.symbol_of.item(ord(character))
            del stack[len(stack) - self.drop.item(move) :]
            stack += [place] * self.push.item(move)
            state = self.next_state.item(move)
        return stack[: len(stack) - self.final_drop.item(state)]

    def restart_pairs(self) -> Bools:
        """Return a (symbols, symbols) array of whether a scan may start afresh between two symbols.

        Element [a, b] is true if any text can be split between an a and a following b, and both
        halves scanned apart, with no change to the pieces.
        """
        cuts_afresh = (self.push == 1) & (self.next_state == self.next_state[0])
        as_if_ended = self.drop == self.final_drop[:, None]
        return np.asarray((cuts_afresh & as_if_ended)[self.next_state].all(axis=0))


def derive(pattern: str) -> Automaton:
    r"""Return a machine that cuts text as the pattern does, or raise `UnsupportedPatternError`.

    It cuts at both ends of each match, so the text between two matches is a piece too.

    >>> derive(r"\d{1,4}").cuts("anno 753753.")
    [0, 5, 9, 11]
    """
    try:
        machine = _with_fewest_symbols(_with_fewest_states(_construct(pattern)))
    except (regex.error, RecursionError) as error:
        raise UnsupportedPatternError(f"the pattern cannot be read: {error}") from None
    # The scanner replaces every byte that is not UTF-8 by one and the same ASCII character.
    invalid = machine.symbol_of[INVALID_BYTE : INVALID_BYTE + 0x80]
    if (invalid != invalid[0]).any() or invalid[0] not in machine.symbol_of[:0x80]:
        raise UnsupportedPatternError("the pattern treats invalid bytes like no ASCII character")
    return machine


def _construct(pattern: str) -> Automaton:
    tree, budget = parse(pattern), Budget(_MOST_STEPS)
    if can_be_empty(tree):
        raise UnsupportedPatternError("the pattern can match the empty text")
    alphabet = alphabet_of(tree)
    search = explore(tree, alphabet, budget)
    compiled = regex.compile(pattern)  # only now, since a huge repeat is slow to compile
    if compiled.flags & regex.VERSION1:
        raise UnsupportedPatternError("regex.DEFAULT_VERSION has been changed")
    check_first_characters(compiled, tree)
    return _with_stack(search, alphabet.symbol_of, budget)


def _with_stack(search: Search, symbol_of: UInt8s, budget: Budget) -> Automaton:
    """Return a machine whose states are those of the search, each with a stack of pending cuts."""
    contenders = _contenders(search)
    states: list[tuple[int, _Stack]] = [(0, ())]
    number_of, moves, final_drop = {states[0]: 0}, [], []
    for state, stack in states:  # grows as states are found
        final_drop.append(_n_dropped([search.winners[state] in cut for cut in stack]))
        for move in search.moves[state]:
            alive = contenders[move.state]
            budget.spend((2 + len(stack)) * (1 + len(alive)))
            after = [frozenset(a for a in alive if move.parents[a] in cut) for cut in stack]
            drop = _n_dropped(list(map(bool, after)))
            pushed = frozenset(a for a in alive if move.cuts[a])
            pending = [cut for cut in (*after, pushed) if cut]
            while pending and pending[0] == alive:  # it stays whichever attempt wins
                del pending[0]
            if len(pending) > _MOST_PENDING:
                raise UnsupportedPatternError("the pattern leaves too many cuts undecided")
            target = move.state, tuple(pending)
            if number_of.setdefault(target, len(states)) == len(states):
                states.append(target)
            moves.append((number_of[target], drop, bool(pushed)))
    next_state, drops, pushes = np.array(moves).T.reshape(3, len(states), -1)
    return Automaton(symbol_of, next_state, drops, pushes, np.array(final_drop))


def _contenders(search: Search) -> list[set[int]]:
    """Return for each state of the search the attempts that win after some further text.

    The cuts of any other attempt would only be in the way on the stack.
    """
    ways_in = [list[tuple[int, list[int]]]() for _ in search.moves]
    for state, moves in enumerate(search.moves):
        for move in moves:
            ways_in[move.state].append((state, move.parents))
    contenders = [set[int]() for _ in search.moves]
    found = list(enumerate(search.winners))
    while found:
        state, attempt = found.pop()
        if attempt not in contenders[state]:
            contenders[state].add(attempt)
            found += [(before, parents[attempt]) for before, parents in ways_in[state]]
    return contenders


def _n_dropped(is_kept: list[bool]) -> int:
    """Return how many cuts of a stack are not kept, after checking that they are all on top."""
    n_kept = sum(is_kept)
    if not all(is_kept[:n_kept]):
        raise UnsupportedPatternError("the pattern rules out a cut while a later one may stay")
    return len(is_kept) - n_kept


def _with_fewest_states(machine: Automaton) -> Automaton:
    """Return an equivalent machine in which states that act alike on every text are one."""
    group = _numbered(np.column_stack([machine.drop, machine.push, machine.final_drop]))
    while group.max() < _MOST_STATES:
        finer = _numbered(np.column_stack([group, group[machine.next_state]]))
        if finer.max() == group.max():
            kept = np.unique(group, return_index=True)[1]
            next_state, drop, push, final_drop = (table[kept] for table in machine[1:])
            return Automaton(machine.symbol_of, group[next_state], drop, push, final_drop)
        group = finer
    raise UnsupportedPatternError(f"the pattern needs over {_MOST_STATES} states")


def _numbered(rows: Int64s) -> Int64s:
    """Number the distinct rows in order of their first occurrence, so that state 0 stays 0."""
    number_of = dict[bytes, int]()
    return np.array([number_of.setdefault(row.tobytes(), len(number_of)) for row in rows])


def _with_fewest_symbols(machine: Automaton) -> Automaton:
    """Return an equivalent machine in which classes of characters that always act alike are one."""
    moves = np.stack([machine.next_state, machine.drop, machine.push])
    (next_state, drop, push), joined = np.unique(moves, axis=2, return_inverse=True)
    symbol_of = joined.ravel().astype(np.uint8)[machine.symbol_of]
    return Automaton(symbol_of, next_state, drop, push, machine.final_drop)
