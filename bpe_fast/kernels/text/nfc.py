"""Find the few stretches of a text that Unicode's normalization form C might change."""

from bpe_fast.arrays import Int64s, UInt8s
from bpe_fast.kernels.jit import kernel
from bpe_fast.kernels.text.spans import character_at, character_before, next_pair

# The kinds of character. NFC changes a BASE only together with UNSTABLE ones that follow it.
INERT, BASE, UNSTABLE = 0, 1, 2


@kernel
def find_unstable(
    kinds: UInt8s, first_pairs: UInt8s, text: UInt8s, offsets: Int64s, spans: Int64s
) -> int:
    """Find each run of UNSTABLE characters, with any BASE before it, and return how many there are.

    `kinds` has the kind of each code point, and the (256, 256) array `first_pairs` marks the first
    two bytes of the UNSTABLE ones. No run crosses one of the `offsets`, which end at the end of the
    text. The start and stop of each run are written to `spans`, as long as it has room.
    """
    position = part = n_spans = 0
    while True:
        start = stop = next_pair(first_pairs, text, position, len(text))
        if start >= len(text):
            return n_spans
        while offsets[part + 1] <= start:
            part += 1
        while stop < offsets[part + 1]:
            code_point, following = character_at(text, stop, offsets[part + 1])
            if kinds[code_point] != UNSTABLE:
                break
            stop = following
        position = max(stop, start + 1)
        if stop == start:
            continue
        if start > offsets[part]:
            code_point, earlier = character_before(text, start, offsets[part])
            start = earlier if kinds[code_point] == BASE else start
        if n_spans < len(spans):
            spans[n_spans, 0], spans[n_spans, 1] = start, stop
        n_spans += 1
