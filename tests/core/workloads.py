"""Seeded blocks of records, each shaped to reach a different path of the codec."""

import functools
import math
import random

import numpy as np

from tests.core.wire import floats, ints, strings

KINDS = ["int64", "float32", "bytes"]
EDGE_INTS = [0, -1, -(2**63), 2**63 - 1, *(2 ** (7 * n) + d for n in range(1, 9) for d in (-1, 0))]
EDGE_FLOATS = [0.0, -0.0, math.nan, math.inf, -math.inf, 2.0**-149, float(np.finfo("float32").max)]
# The last two look like a whole Example and like the header of an empty record.
EDGE_BYTES = [b"", b"\0", b"a\0\0", b"\n", b"\n\0\n\0", b"\xff" * 11]
EDGE_BYTES += [bytes.fromhex("0a0c0a0a0a016112051a030a0101"), bytes.fromhex("000000000000000029039807")]
ODD_KEYS = ["", "a", "ab", "a\0", "b", "image", "image/x", "é", "éé", "日本語", "😀", "\x7f", "\n\x12", "A"]


def value(rng, kind):
    if kind == "int64":
        bits = rng.getrandbits(rng.randint(1, 63))
        return rng.choice([bits, bits, -bits, rng.choice(EDGE_INTS)])
    if kind == "float32":
        return rng.choice(EDGE_FLOATS) if rng.random() < 0.1 else float(np.float32(rng.gauss(0, 100)))
    return rng.choice(EDGE_BYTES) if rng.random() < 0.2 else rng.randbytes(rng.randrange(20))


def feature(rng, kind, count):
    return kind, [value(rng, kind) for _ in range(count)]


def varying(rng, keys, size=400, present=1.0, counts=(0, 1, 1, 2, 5)):
    return [
        {
            key: feature(rng, KINDS[index % 3], rng.choice(counts))
            for index, key in enumerate(keys)
            if rng.random() < present
        }
        for _ in range(size)
    ]


def shuffled(rng, records):
    return [dict(rng.sample(list(record.items()), len(record))) for record in records]


def uniform(rng, size=1500):
    return [
        {
            "id": strings(rng.randbytes(8)),
            "label": ints(rng.randrange(128)),
            "pair": strings(rng.randbytes(2), rng.randbytes(3)),
            "tokens": ints(*(rng.randrange(128, 16384) for _ in range(4))),
            "x": feature(rng, "float32", 5),
        }
        for _ in range(size)
    ]


def same_size_other_layout(rng):
    """Records of one length, in which bytes move between values and between features."""
    records = []
    for _ in range(600):
        cut = rng.randrange(9)
        text = rng.randbytes(8)
        records.append(
            {
                "a": strings(text[:cut]),
                "b": strings(text[cut:]),
                "c": ints(*rng.choice([(1, 2, 3), (300, 4), (5, 300), (70000,)])),
                "d": strings(*rng.choice([(b"abcd",), (b"a", b"b"), (b"", b"ab"), (b"", b"", b"")])),
            }
        )
    return records


def one_record_differs(change):
    """A uniform block, but for one record of the same length."""

    def build(rng):
        records = uniform(rng, 700)
        change(records[rng.randrange(300, 650)])
        return records

    return build


def varints_of_one_width(rng):
    def of_width(width):
        if width == 10:
            return -1 - rng.getrandbits(63)
        return rng.randrange(2 ** (7 * width - 7), 2 ** (7 * width))

    shapes = [(width, count) for width in range(1, 11) for count in (1, 3)]
    return [{f"{w}x{n}": ints(*(of_width(w) for _ in range(n))) for w, n in shapes} for _ in range(300)]


def integers_below_each_power(rng):
    """Each column has another largest value, as an encoder may pick its method by that."""
    powers = [7, 8, 14, 15, 16, 21, 28, 31, 32, 35, 49, 56, 57, 62]
    return [
        {f"p{p}": ints(rng.choice([0, 2**p - 1, rng.getrandbits(p)]), rng.getrandbits(4)) for p in powers}
        | {f"q{p}": ints(rng.choice([0, 2**p, rng.getrandbits(p)])) for p in powers}
        for _ in range(200)
    ]


def around(boundary, below):
    """Each nested length crosses the boundary at another size of the innermost value."""

    def build(rng):
        sizes = range(boundary - below, boundary + 3)
        return (
            [{"b": strings(rng.randbytes(size))} for size in sizes]
            + [{"i": ints(*[rng.randrange(128)] * size)} for size in sizes]
            + [{"f": floats(*[1.5] * count)} for count in range(sizes[0] // 4, sizes[-1] // 4 + 2)]
        )

    return build


def middle_byte_keys(rng):
    keys = [f"{'p' * side}{middle}{'s' * side}" for side in (1, 4, 8, 20) for middle in "abc"]
    return shuffled(rng, varying(rng, keys, present=0.7))


def one_of_several_like_keys(rng):
    keys = [f"{'k' * at}X{'k' * (39 - at)}" for at in range(40)]
    return [{rng.choice(keys): ints(rng.randrange(100))} for _ in range(800)]


def with_kindless(rng):
    records = varying(rng, "abcd", present=0.8)
    return [{key: None if rng.random() < 0.2 else f for key, f in record.items()} for record in records]


def large_among_small(rng):
    sizes = [1_500_000 if index % 150 == 70 else rng.randrange(3000) for index in range(400)]
    return [{"blob": strings(rng.randbytes(size)), "n": ints(size)} for size in sizes]


def shape_changes_late(rng):
    """Megabytes of one layout, then a new key, another count and an absent key."""
    records = [
        {"blob": strings(rng.randbytes(1000)), "gone": floats(1.0), "n": ints(index, 1)}
        for index in range(5000)
    ]
    records[-900]["n"] = ints(1, 2, 3)
    del records[-2]["gone"]
    records[-1]["late"] = ints(7)
    return records


EXAMPLES = {
    "one record": lambda rng: varying(rng, "abc", 1, counts=[2]),
    "uniform": uniform,
    "uniform but shuffled keys": lambda rng: shuffled(rng, uniform(rng, 500)),
    "uniform but one key": one_record_differs(lambda r: r.update(y=r.pop("x"))),
    "uniform but one count": one_record_differs(lambda r: r.update(tokens=ints(*range(8)))),
    "uniform but one varint split": one_record_differs(lambda r: r.update(tokens=ints(1, 2**21, 3, 300))),
    "uniform but one bytes split": one_record_differs(lambda r: r.update(pair=strings(b"abc", b"de"))),
    "same size other layout": same_size_other_layout,
    "scalars": lambda rng: varying(rng, "abcdef", 1000, counts=[1]),
    "fixed counts": lambda rng: varying(rng, "abc", counts=[6]),
    "varying lengths": lambda rng: varying(rng, "abcdef", 800),
    "shuffled keys": lambda rng: shuffled(rng, varying(rng, "abcdefghi")),
    "sparse keys": lambda rng: shuffled(rng, varying(rng, [f"k{n}" for n in range(150)], present=0.02)),
    "a key per record": lambda rng: [{f"key{n}": ints(n)} for n in range(300)],
    "wide": lambda rng: varying(rng, [f"column_{n}" for n in range(300)], 80, counts=[1]),
    "odd keys": lambda rng: varying(rng, ODD_KEYS, 300, present=0.8),
    "long keys": lambda rng: varying(rng, ["k" * n for n in (120, 126, 127, 128, 129, 300, 16384)], 120),
    "keys differing in the middle": middle_byte_keys,
    "one of several like keys": one_of_several_like_keys,
    "varints of one width": varints_of_one_width,
    "integers below each power": integers_below_each_power,
    "long lists": lambda rng: varying(rng, "abc", 120, counts=[0, 31, 32, 127, 128, 700]),
    "only empty lists": lambda rng: varying(rng, "abc", 200, counts=[0]),
    "only empty strings": lambda rng: [{"a": strings(b""), "b": strings(b"", b"")}] * 200,
    "long strings in lists": lambda rng: [
        {"a": strings(*(rng.randbytes(rng.choice([0, 5, 127, 128, 300])) for _ in range(rng.randrange(5))))}
        for _ in range(400)
    ],
    "features with no kind": with_kindless,
    "around 127": around(127, 30),
    "around 16383": around(16383, 24),
    "megabytes uniform": lambda rng: [
        {"blob": strings(rng.randbytes(997)), "n": ints(index % 128)} for index in range(5000)
    ],
    "megabytes varying": lambda rng: [
        {**record, "blob": strings(rng.randbytes(rng.randrange(2400)))}
        for record in shuffled(rng, varying(rng, "abc", 4000, present=0.9))
    ],
    "large among small": large_among_small,
    "shape changes late": shape_changes_late,
}


def sequences(rng, steps, counts, present=1.0, context="ab", lists="xyz", size=300):
    return [
        (
            record,
            {
                name: [feature(rng, KINDS[index % 3], rng.choice(counts)) for _ in range(rng.choice(steps))]
                for index, name in enumerate(lists)
                if index == 0 or rng.random() < present
            },
        )
        for record in varying(rng, context, size)
    ]


SEQUENCES = {
    "uniform": lambda rng: [
        ({"id": ints(n % 100)}, {"x": [feature(rng, "float32", 2) for _ in range(3)]}) for n in range(500)
    ],
    "one value a step": lambda rng: sequences(rng, [0, 1, 4], [1]),
    "three values a step": lambda rng: sequences(rng, [1, 2, 6], [3]),
    "varying steps": lambda rng: sequences(rng, [0, 1, 5], [0, 1, 3]),
    "absent lists": lambda rng: sequences(rng, [0, 2], [1, 2], present=0.5),
    "no context": lambda rng: sequences(rng, [1, 3], [1, 2], context=""),
    "names in both parts": lambda rng: sequences(rng, [1, 3], [1, 2], context="yxa"),
    "odd keys": lambda rng: sequences(rng, [1, 2], [1], context="q", lists=ODD_KEYS, size=100),
    "many steps": lambda rng: sequences(rng, [0, 1, 20, 1500], [1], size=16),
    "megabytes": lambda rng: [
        ({"n": ints(n)}, {"frames": [strings(rng.randbytes(rng.randrange(900))) for _ in range(n % 7)]})
        for n in range(3000)
    ],
}


@functools.cache
def examples(name):
    return EXAMPLES[name](random.Random(name))


@functools.cache
def sequence_examples(name):
    return SEQUENCES[name](random.Random(name))
