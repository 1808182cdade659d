"""Hold all the ways to spell some pieces in tokens, and list them as the edges of a graph.

A *node* is a place before or after a byte of a piece, and an *edge* is a token that leads from one
node to a later one. Every byte is a token, so every node lies on a way through its piece.

Within one piece each step waits for the last, and the processor cannot foresee how many tokens
start at a byte. So short pieces are taken a *batch* at a time, with their edges in turns.
"""

from typing import NamedTuple

from bpe_fast.arrays import Int32s, Int64s, UInt32s
from bpe_fast.kernels.gather import copy_row
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import either, keep_apart, keep_loops_plain, unsigned
from bpe_fast.kernels.unigram.matching import NONE

BATCH_NODES = 2048
SHORT = 256  # the most bytes that a piece in a batch has


class Lattice(NamedTuple):
    """The tokens that start at each byte of some pieces.

    They are all prefixes of the longest of them, so a byte needs to hold only that one.

    Attributes:
        longest: For each byte, the longest token that starts there and stays within the piece.
            The array is padded.
        offsets: Piece p has the bytes from `offsets[p]` to `offsets[p + 1]`.
        shorter: For each token, the longest token that is a proper prefix of it, or NONE.
        lengths: The length of each token in bytes.
    """

    longest: Int32s
    offsets: Int64s
    shorter: Int32s
    lengths: Int32s


class Batch(NamedTuple):
    """The edges of a batch. Those of each piece are in the order of the nodes that they start from.

    Attributes:
        longest: For each node, the longest token that starts there, or NONE at the end of a piece.
            It has BATCH_NODES elements, and is padded.
        starts: The node from which each edge starts. There is room for SHORT edges a node.
        ends: The node at which each edge ends.
        tokens: The token of each edge.
    """

    longest: Int32s
    starts: UInt32s
    ends: UInt32s
    tokens: UInt32s


@inline
def first_node(lattice: Lattice, first: int, piece: int) -> int:
    """Return the first node of a piece in the batch that begins with the piece `first`."""
    return lattice.offsets[unsigned(piece)] - lattice.offsets[unsigned(first)] + piece - first


@kernel
def list_edges(lattice: Lattice, first: int, batch: Batch) -> tuple[int, int]:
    """Fill the batch with pieces from `first` on. Return the next piece, and the number of edges.

    The batch is empty if the piece `first` is not short.
    """
    keep_loops_plain()
    keep_apart()
    longest, starts, ends, tokens = batch
    piece, node, n_edges = first, 0, 0
    while piece < len(lattice.offsets) - 1:
        start, stop = lattice.offsets[unsigned(piece)], lattice.offsets[unsigned(piece + 1)]
        if stop - start > SHORT or node + stop - start >= BATCH_NODES:
            break
        starts[unsigned(n_edges)], tokens[unsigned(n_edges)] = node, lattice.longest[start]
        n_edges += stop > start
        node = copy_row(longest, node, lattice.longest, start, stop) + 1
        longest[unsigned(node - 1)] = NONE
        piece += 1
    edge = 0
    while edge < n_edges:  # the list is a queue, to which each edge adds the next of its piece
        source, token = starts[unsigned(edge)], tokens[unsigned(edge)]
        ends[unsigned(edge)] = source + lattice.lengths[token]
        is_byte, following = token < 256, longest[unsigned(source + 1)]
        starts[unsigned(n_edges)] = source + is_byte
        tokens[unsigned(n_edges)] = either(is_byte, following, lattice.shorter[token])
        n_edges += either(is_byte, following != NONE, 1)
        edge += 1
    return piece, n_edges
