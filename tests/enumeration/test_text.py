"""Any text gives the pattern that a plain reader and brute force find, or an InvdimError."""

import random
import string
from collections import Counter
from itertools import permutations

import pytest

from invdim import Graphs, InvdimError, Pattern

NAMES = ["a", "b", "c", "Z_1", "e5"]
NOISE = [*"->:^ 01a_,*(.\t\n\0\u00a0\u00b2\u0663\u2212\u00e9\ufeff", "^0", "9" * 17, "9" * 700, ""]


def random_text(space, rng):
    def word():
        link = rng.choice(["", *[">" if space.directed else "-"] * 4])
        ends = link.join(rng.choices(NAMES, k=2)) if link else rng.choice(NAMES)
        return ends + rng.choice(["", "", "", ":0", ":1"]) + rng.choice(["", "", "", "^1", "^2"])

    text = " ".join(word() for _ in range(rng.randrange(6))) or "1"
    for _ in range(rng.choice([0, 0, 1, 3])):
        place = rng.randrange(len(text) + 1)
        text = text[:place] + rng.choice(NOISE) + text[place + rng.randrange(2) :]
    return text


def is_name(text):
    letters = set(string.ascii_letters)
    return text[:1] in letters and set(text) <= letters | set(string.digits + "_")


def monomial(text, space):
    """The power of each (nodes, channel), or None if the text is no pattern of the space."""
    words, powers = text.split(), Counter()
    for word in [] if words == ["1"] else words or [""]:
        word, power = word.split("^", 1) if "^" in word else (word, "1")
        word, channel = word.split(":", 1) if ":" in word else (word, "0")
        ends = word.split(">" if space.directed else "-", 1)
        if not all(map(is_name, ends)) or not all(
            n.isascii() and n.isdigit() for n in (power, channel)
        ):
            return None
        key = tuple(ends if space.directed else sorted(ends)), int(channel)
        powers[key] += int(power)
        if int(channel) >= (space.node_dim, space.edge_dim)[len(ends) - 1] or powers[key] >= 10**18:
            return None
        if ends[1:] and (
            (ends[0] == ends[1] and not space.loops) or (space.binary and powers[key] > 1)
        ):
            return None
    return +powers


def relabellings(powers, space):
    nodes = sorted({node for ends, _ in powers for node in ends})
    order = list if space.directed else sorted
    for image in permutations(range(len(nodes))):
        name = dict(zip(nodes, image, strict=True))
        yield sorted((order(map(name.get, ends)), c, p) for (ends, c), p in powers.items())


@pytest.mark.parametrize("seed", range(4))
def test_text_gives_its_pattern_or_an_error(seed):
    rng, outcomes = random.Random(seed), Counter()
    for _ in range(500):
        flags = [rng.random() < chance for chance in (0.5, 0.8, 0.2)]
        space = Graphs(rng.choice([0, 1, 2, 2]), rng.choice([1, 2, 2]), *flags)
        text = random_text(space, rng)
        expected = monomial(text, space)
        outcomes[expected is None] += 1
        if expected is None:
            with pytest.raises(InvdimError):
                Pattern(space, text)
            continue
        pattern, forms = Pattern(space, text), list(relabellings(expected, space))
        written = next(relabellings(monomial(str(pattern), space), space))
        assert pattern.n_automorphisms == forms.count(written), text
        assert pattern.degree == expected.total()
        assert (
            Pattern(space, " ".join(reversed(text.split())))
            == Pattern(space, str(pattern))
            == pattern
        )
    assert min(outcomes[True], outcomes[False]) > 100
