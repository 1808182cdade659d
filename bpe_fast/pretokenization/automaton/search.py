"""Follow a backtracking search for a pattern's matches, without ever going back in the text.

Cutting a text is one loop: match the pattern and cut at both ends, or else pass over a character.
That loop is laid out as a graph. Where `regex` would try one way through it after another, all ways
are followed at once, as a list of *attempts* in the order in which `regex` would try them. The text
is cut as by the *winner*: the first attempt in the list that reaches the end of the text.

An attempt does not wait for a look-ahead. It goes on under a *condition*, which the following
characters settle. Only finitely many lists of attempts can arise, and they are the search's states.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from bpe_fast.pretokenization.automaton import syntax
from bpe_fast.pretokenization.automaton.alphabet import Alphabet
from bpe_fast.pretokenization.automaton.syntax import Tree, UnsupportedPatternError

_END = -1  # the symbol that is read after the last character


class Move(NamedTuple):
    """What reading a symbol does to a state of the search.

    Attributes:
        state: The next state.
        parents: For each attempt of the next state, the index of the attempt that it continues.
        cuts: For each attempt of the next state, whether it cuts before this symbol.
    """

    state: int
    parents: list[int]
    cuts: list[bool]


class Search(NamedTuple):
    """All the states of a search, which starts in state 0.

    Attributes:
        moves: The move for each state and symbol.
        winners: For each state, the index of the attempt that wins if the text ends there.
    """

    moves: list[list[Move]]
    winners: list[int]


class Budget:
    """A limit on work, so that a pattern with a huge automaton is refused without delay."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise UnsupportedPatternError("the pattern needs too large an automaton")


@dataclass(eq=False)
class _Read:
    symbols: Container[int]
    then: "_Node"


@dataclass(eq=False)
class _Fork:
    options: list["_Node"]  # the preferred one first


@dataclass(eq=False)
class _Cut:
    then: "_Node"


@dataclass(eq=False)
class _Ahead:
    body: "_Node"
    wanted: bool
    then: "_Node"


@dataclass(eq=False)
class _Behind:
    symbols: Container[int]
    wanted: bool
    then: "_Node"


type _Node = _Read | _Fork | _Cut | _Ahead | _Behind | None  # None ends a look-ahead's body


class _Condition(NamedTuple):
    """That some of these attempts at a look-ahead will succeed or, if not `wanted`, none."""

    attempts: frozenset["_Attempt"]
    wanted: bool


class _Attempt(NamedTuple):
    node: _Node
    conditions: frozenset[_Condition] = frozenset()


class _Place(NamedTuple):
    """The symbol that is being read, and the look-behinds whose sets hold the symbol before it."""

    symbol: int
    behind: frozenset[_Behind]


type _Successors = dict[_Attempt, bool]  # in order, each with whether it cuts on the way


def explore(tree: Tree, alphabet: Alphabet, budget: Budget) -> Search:
    """Return every state of the search for a parsed pattern that has no empty matches."""
    graph = _Graph(tree, alphabet, budget)
    symbols = range(len(alphabet.examples))
    behind_after = [
        frozenset(look for look in graph.look_behinds if symbol in look.symbols)
        for symbol in symbols
    ]
    states = [(tuple[_Attempt, ...]([_Attempt(graph.cut)]), frozenset[_Behind]())]
    number_of, search = {states[0]: 0}, Search([], [])
    for attempts, behind in states:  # grows as states are found
        search.moves.append([])
        for symbol in symbols:
            successors, parents = graph.advance(attempts, _Place(symbol, behind))
            state = tuple(successors), behind_after[symbol]
            if number_of.setdefault(state, len(states)) == len(states):
                states.append(state)
            search.moves[-1].append(Move(number_of[state], parents, list(successors.values())))
        _, parents = graph.advance(attempts, _Place(_END, behind))
        search.winners.append(parents[0])
    return search


class _Graph:
    """The loop that cuts a text, and the rules by which attempts move through it.

    Attributes:
        loop: The node at which the pattern is tried, or else a character is passed over.
        cut: The node that cuts and goes on to `loop`. The text starts there and matches end there.
        look_behinds: All the nodes that depend on the character before.
    """

    def __init__(self, tree: Tree, alphabet: Alphabet, budget: Budget) -> None:
        self._symbols_in, self._budget = alphabet.symbols_in, budget
        self._step: Callable[[_Attempt, _Place], _Successors] = cache(self._successors)
        self.look_behinds = list[_Behind]()
        self.loop = _Fork([])
        self.cut = _Cut(self.loop)
        pass_over = _Read(range(_END, len(alphabet.examples)), self.loop)
        self.loop.options = [_Cut(self._link(tree, self.cut)), pass_over]

    def _link(self, tree: Tree, then: _Node) -> _Node:
        """Return the first of some new nodes that match a tree and then lead to `then`."""
        self._budget.spend(20)
        match tree:
            case syntax.Characters():
                return _Read(self._symbols_in[tree], then)
            case syntax.Sequence(parts):
                for part in reversed(parts):
                    then = self._link(part, then)
                return then
            case syntax.Choice(options):
                return _Fork([self._link(option, then) for option in options])
            case syntax.Repeat():
                return self._link_repeat(tree, then)
            case syntax.LookAhead(body, wanted):
                return _Ahead(self._link(body, None), wanted, then)
            case syntax.LookBehind(body, wanted):
                self.look_behinds.append(_Behind(self._symbols_in[body], wanted, then))
                return self.look_behinds[-1]

    def _link_repeat(self, repeat: syntax.Repeat, then: _Node) -> _Node:
        # A possessive repeat of a set stops early only if the next character is not in the set.
        stop = _Ahead(self._link(repeat.body, None), False, then) if repeat.is_possessive else then
        for _ in range(1 if repeat.most is None else repeat.most - repeat.least):
            fork = _Fork([])
            again = self._link(repeat.body, fork if repeat.most is None else then)
            fork.options = [stop, again] if repeat.is_lazy else [again, stop]
            then = fork
        for _ in range(repeat.least):
            then = self._link(repeat.body, then)
        return then

    def advance(self, attempts: Iterable[_Attempt], place: _Place) -> tuple[_Successors, list[int]]:
        """Return the attempts that go on after reading a symbol, and their parents' indices."""
        successors: _Successors = {}
        parents, cannot_fail = [], _Attempt(self.loop)
        for parent, attempt in enumerate(attempts):
            children = self._step(attempt, place)
            self._budget.spend(1 + len(children))
            for child, cuts in children.items():
                if child not in successors:  # an equal attempt that comes earlier would beat it
                    successors[child] = cuts
                    parents.append(parent)
            if cannot_fail in successors:
                break
        return successors, parents

    def _successors(self, attempt: _Attempt, place: _Place) -> _Successors:
        """Return what becomes of one attempt by reading a symbol. `_step` remembers the results."""
        self._budget.spend(5)
        if attempt.conditions:
            return self._provided(attempt.conditions, attempt.node, place)
        match node := attempt.node:
            case None:
                return {attempt: False}
            case _Read():
                return {_Attempt(node.then): False} if place.symbol in node.symbols else {}
            case _Fork():
                return self.advance(map(_Attempt, node.options), place)[0]
            case _Cut():
                return dict.fromkeys(self._step(_Attempt(node.then), place), True)
            case _Ahead():
                condition = _Condition(frozenset([_Attempt(node.body)]), node.wanted)
                return self._provided([condition], node.then, place)
            case _Behind():
                passes = (node in place.behind) == node.wanted
                return self._step(_Attempt(node.then), place) if passes else {}

    def _provided(
        self, conditions: Iterable[_Condition], node: _Node, place: _Place
    ) -> _Successors:
        """Return the successors of an attempt at `node`, under the conditions that stay open."""
        unsettled = set()
        for attempts, wanted in conditions:
            remaining = frozenset(self.advance(attempts, place)[0])
            has_matched = _Attempt(None) in remaining
            if remaining and not has_matched:
                unsettled.add(_Condition(remaining, wanted))
            elif has_matched != wanted:
                return {}
        successors: _Successors = {}
        for child, cuts in self._step(_Attempt(node), place).items():
            self._budget.spend(1 + len(unsettled))
            successors.setdefault(_Attempt(child.node, child.conditions | unsettled), cuts)
        return successors
