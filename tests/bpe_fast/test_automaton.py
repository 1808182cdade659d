import random
import time
from itertools import pairwise, product

import numpy as np
import pytest
import regex

from bpe_fast import pretokenize, reference
from bpe_fast.pretokenization import unicode
from bpe_fast.pretokenization.automaton import UnsupportedPatternError, derive, syntax
from bpe_fast.pretokenization.automaton.alphabet import alphabet_of
from bpe_fast.pretokenization.patterns import PRETOKENIZERS, Pretokenizer
from tests.strategies import long_mixture

LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA_3.replace("{1,3}", "")
# DeepSeek V3 cuts out numbers and CJK first, so its last pattern must stop short of both.
_CJK = "一-龥\u3040-ゟ゠-ヿ"
LIKE_DEEPSEEK_V3 = (
    rf"\p{{N}}{{1,3}}|[{_CJK}]+"
    r"""|[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    rf"|[^\r\n\p{{L}}\p{{P}}\p{{S}}\p{{N}}{_CJK}]?(?:(?![{_CJK}])[\p{{L}}\p{{M}}])+"
    rf"| ?(?:(?![{_CJK}])[\p{{P}}\p{{S}}])+[\r\n]*|\s*[\r\n]+|\s+(?![^\s\p{{N}}{_CJK}])|\s+"
)
SUPPORTED = [
    LLAMA_3,
    QWEN,
    LIKE_DEEPSEEK_V3,
    r"\w+",
    r"\p{L}+",
    r" ?\p{L}+| ?\p{N}{1,2}| ?[^\s\p{L}\p{N}]+|\s+",
    r"\p{N}{1,4}|\P{N}+",
    r" ?\p{Greek}+| ?\p{Latin}+|[\s\S]",
    r"\p{P}|[^\p{P}]+",
    r"(?i:que|HTTP)|\w+?(?=(?i:que|HTTP))|\w+|\W",
    r"(?m)^\s+|\b\w\b|(?<=\d)\S$",
    r"(?P<word>[[:alpha:]]+)|\.[]\x30-\u0039-]{,2}|\U0001F600",
]

_SETS = [*"aaabbb1 .", r"\n", "[ab]", "[^a]", "[^b ]", r"\s", r"\S", r"\w", r"\W", r"\d", r"[\s\S]"]
_SETS += [*"AsiIßſ", "[A-Z]", "[^A-Z1]", r"\p{L}", r"\p{Lu}", r"\P{Ll}", r"[^\s\p{L}]"]
_ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
_COUNTS = [*"??**+++", "{2}", "{1,2}", "{,2}", "{2,}", "{1,3}"]
_SCRAPS = [*"aab12[[]]^-\\\\(()){},:?*+|.$ &#\n=!<>pxLds0", "[^", "[:alpha:]", r"\p{^Lu}", r"\x41"]
_SCRAPS += ["(?:", "(?i:", "(?<n>", "(?=", "(?!", "(?<=", "{1,2}", "{,}", "{0}", "{1}", "(?s)"]
_AWKWARD = "aAbB1 \n!sSſßẞiIİı\u0345ι\u0295\U000323b0\udc80\udcff"


def random_pattern(rng, depth=2):
    """Return a choice of sequences, which now and then is not one that `derive` accepts."""
    lengths = rng.choices([1, 2, 3], k=rng.randint(1, 3))
    return "|".join("".join(_random_element(rng, depth) for _ in range(n)) for n in lengths)


def _random_element(rng, depth):
    kinds = ["set", "anchor", "behind", "ahead", "group"]
    match rng.choices(kinds, [14, 1, 1, depth, 2 * depth])[0]:
        case "anchor":
            return rng.choice(_ANCHORS)
        case "behind":
            return f"(?<{rng.choice('=!')}{rng.choice(_SETS)})"
        case "ahead":
            return f"(?{rng.choice('=!')}{random_pattern(rng, depth - 1)})"
        case "group":
            opening = rng.choice(["", "?:", "?:", "?i:", "?s:", "?m:"])
            body, manners = f"({opening}{random_pattern(rng, depth - 1)})", ["", "", "?"]
        case _:
            body, manners = rng.choice(_SETS), ["", "", "", "?", "+"]
    return body + (rng.choice(_COUNTS) + rng.choice(manners) if rng.random() < 0.4 else "")


def texts_for(pattern, rng, n_short, n_long):
    """Yield every text of the pattern's symbols up to some length, and then random longer ones."""
    examples = alphabet_of(syntax.parse(pattern)).examples
    for length in range(9):
        if len(examples) ** length <= n_short:
            yield from map("".join, product(examples, repeat=length))
    for _ in range(n_long):
        characters = rng.choices(
            rng.choice([examples, [*examples, *_AWKWARD]]), k=rng.randint(2, 6)
        )
        yield "".join(rng.choices(characters, k=rng.randint(4, 20)))


def check_against_regex(pattern, machine, texts):
    compiled = regex.compile(pattern)
    for text in texts:
        edges = {edge for match in compiled.finditer(unicode.freeze(text)) for edge in match.span()}
        assert machine.cuts(text) == sorted({0, *edges} - {len(text)}), (pattern, text)


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns_are_cut_as_by_regex_or_refused(seed):
    rng, n_accepted = random.Random(seed), 0
    for _ in range(100):
        pattern = rng.choice(["", "", "", "", "(?i)", "(?ms)"]) + random_pattern(rng, seed % 2 + 1)
        try:
            machine = derive(pattern)
        except UnsupportedPatternError:
            continue
        n_accepted += 1
        check_against_regex(pattern, machine, texts_for(pattern, rng, 700, 100))
    assert n_accepted >= 30


def test_scraps_of_syntax_are_read_as_by_regex_or_refused():
    rng, n_accepted = random.Random(0), 0
    for _ in range(1500):
        pattern = "".join(rng.choices(_SCRAPS, k=rng.randint(1, 8)))
        try:
            machine = derive(pattern)
        except UnsupportedPatternError:
            continue
        n_accepted += 1
        texts = ("".join(rng.choices(pattern + "aA1 \n", k=8)) for _ in range(30))
        check_against_regex(pattern, machine, [*texts, *texts_for(pattern, rng, 30, 5)])
    assert n_accepted >= 200


@pytest.mark.parametrize("pattern", SUPPORTED)
def test_the_patterns_that_people_use_are_cut_as_by_regex(pattern):
    check_against_regex(pattern, derive(pattern), texts_for(pattern, random.Random(0), 3000, 500))


@pytest.mark.parametrize("pattern", SUPPORTED)
def test_a_text_can_be_split_between_a_restart_pair(pattern):
    machine = derive(pattern)
    is_restart = machine.restart_pairs()
    for text in texts_for(pattern, random.Random(0), 0, 100):
        for place, pair in enumerate(pairwise(machine.symbol_of[list(map(ord, text))]), 1):
            if is_restart[pair]:
                later = [place + cut for cut in machine.cuts(text[place:])]
                assert machine.cuts(text[:place]) + later == machine.cuts(text)


@pytest.mark.parametrize("pattern", SUPPORTED)
def test_a_new_built_in_pattern_needs_nothing_but_itself(pattern, monkeypatch):
    monkeypatch.setitem(PRETOKENIZERS, "new", Pretokenizer("new", pattern))
    rng = random.Random(0)
    texts = [long_mixture(rng, 300, valid) for valid in (True, False) for _ in range(20)]
    for text in [b"12345678901", "aλбλa ἀ".encode(), *texts]:
        assert pretokenize(text, "new") == reference.pretokenize(text, "new")


@pytest.mark.parametrize(
    "pattern",
    [
        r"[^\s\p{L}\p{N}]|\p{Greek}|[[:punct:]]|[:digit:]|.",
        r"[\t-\r\x80-\u0294\U00032000-\U000323B5]|[]\--/]|Ā|\uffff|\0",
        r"(?i)[k-t]|i|ß|[^ǅι]|\w",
    ],
)
def test_every_code_point_has_the_symbol_of_its_sets(pattern):
    alphabet = alphabet_of(syntax.parse(pattern))
    for characters, symbols in alphabet.symbols_in.items():
        expected = np.zeros(len(alphabet.symbol_of), bool)
        for run in regex.finditer(f"{characters.pattern}+", unicode.every_character()):
            expected[run.start() : run.end()] = True
        assert (np.isin(alphabet.symbol_of, list(symbols)) == expected).all()


def test_every_character_is_frozen():
    unfrozen = "".join(map(chr, range(0, 0x110000, 37)))
    assert unicode.every_character()[::37] == unicode.freeze(unfrozen)


@pytest.mark.parametrize(("name", "shape"), [("gpt2", (11, 10)), ("o200k", (24, 19))])
def test_a_machine_has_as_few_states_and_symbols_as_it_can(name, shape):
    assert derive(PRETOKENIZERS[name].pattern).next_state.shape == shape


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        *((each, "the syntax") for each in [r"(a)\1", r"\X", "(?>a)", "a(?i)b", "(?x)a", "(?V1)a"]),
        *(
            (each, "the syntax")
            for each in ["a{e<=1}", "a(*SKIP)", r"\pl", "(a", "a)", "[a", "a**"]
        ),
        (r"\p{Nothing}", "cannot be read"),
        ("a{3,2}", "cannot be read"),
        (r"\w*", "empty text"),
        ("(a?)+b", "can be empty"),
        ("(ab)++", "possessive"),
        ("(?<=ab)c", "look-behind"),
        (r"(?i)\p{Lu}", "ignores case"),
        ("a(?=a*b)|a+|[^a]", "too many cuts"),
        ("aab", "rules out a cut"),
        ("a{1,300}", "over 200 states"),
        (r"[\x00-\x7f]+", "invalid bytes"),
        (r"\udc81", "invalid bytes"),
    ],
)
def test_a_pattern_that_no_machine_can_follow_is_refused(pattern, cause):
    with pytest.raises(UnsupportedPatternError, match=cause):
        derive(pattern)


def test_a_pattern_is_refused_if_regex_misses_some_of_its_matches():
    pattern = "(?i:'s)|[^A-Z0-9]"
    if regex.search(pattern, "a"):
        pytest.skip("this version of regex finds the match")
    with pytest.raises(UnsupportedPatternError, match="may miss"):
        derive(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        "|".join(f"word{number}" for number in range(5000)),
        "|".join(map(chr, range(0x4E00, 0x5200))),
        r"\w{1,100000}",
        "((a{1000}){1000}){1000}",
        "[ab]*a[ab]{30}",
        "(" * 1000 + "a" + ")" * 1000,
    ],
    ids=range(6),
)
def test_a_huge_pattern_is_refused_without_delay(pattern):
    start = time.process_time()
    with pytest.raises(UnsupportedPatternError):
        derive(pattern)
    assert time.process_time() - start < 2
