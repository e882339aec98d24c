"""Legal encodings that TensorFlow does not write, with the features that protobuf finds in them."""

import struct

from tests.core.wire import entry, feature, field, floats, ints, strings

KEY = field(1, b"a")
ONE, TWO = feature(ints(1)), feature(ints(2))
RUN = field(1, b"\x01")
UNKNOWN = b"\x78\x05"  # field 15, a varint


def float_bytes(*values):
    return struct.pack(f"<{len(values)}f", *values)


def holding(value):
    return field(1, entry("a", value))


def padded(number, content):
    """A field whose length takes one byte more than it needs."""
    return bytes([number << 3 | 2, len(content) | 128, 0]) + content


LEGAL = {
    "unpacked integers": (holding(field(3, b"\x08\x01\x08\xac\x02")), ints(1, 300)),
    "one unpacked integer of a run's size": (holding(field(3, b"\x08\xac\x02")), ints(300)),
    "unpacked floats": (
        holding(field(2, b"\x0d" + float_bytes(1.5) + b"\x0d" + float_bytes(2.5))),
        floats(1.5, 2.5),
    ),
    "value before key": (field(1, field(1, field(2, ONE) + KEY)), ints(1)),
    "padded value": (holding(field(3, field(1, b"\x81\x80\x00\x02"))), ints(1, 2)),
    "value with spare high bits": (holding(field(3, field(1, b"\xff" * 9 + b"\x7f"))), ints(-1)),
    "padded run length": (holding(field(3, padded(1, b"\x01"))), ints(1)),
    "padded string length": (holding(field(1, padded(1, b"x") + field(1, b"y"))), strings(b"x", b"y")),
    "padded list length": (holding(padded(3, RUN)), ints(1)),
    "padded feature length": (field(1, field(1, KEY + padded(2, ONE))), ints(1)),
    "padded key length": (field(1, field(1, padded(1, b"a") + field(2, ONE))), ints(1)),
    "padded entry length": (field(1, padded(1, KEY + field(2, ONE))), ints(1)),
    "padded outer length": (padded(1, entry("a", ONE)), ints(1)),
    "empty packed run": (holding(field(3, field(1, b""))), ints()),
    "two packed runs": (holding(field(3, RUN + field(1, b"\x02\x03"))), ints(1, 2, 3)),
    "two packed float runs": (holding(field(2, field(1, float_bytes(1.5)) * 3)), floats(1.5, 1.5, 1.5)),
    "packed then unpacked": (holding(field(3, RUN + b"\x08\x02")), ints(1, 2)),
    "unpacked then packed": (holding(field(3, b"\x08\x02" + RUN)), ints(2, 1)),
    "the same list twice": (holding(ONE + TWO), ints(1, 2)),
    "the same bytes list twice": (holding(feature(strings(b"x")) * 2), strings(b"x", b"x")),
    "two kinds": (holding(feature(floats(1.5)) + TWO), ints(2)),
    "the value twice": (field(1, field(1, KEY + field(2, ONE) + field(2, TWO))), ints(1, 2)),
    "the key twice": (field(1, field(1, field(1, b"z") + KEY + field(2, ONE))), ints(1)),
    "entry with no value": (field(1, field(1, KEY)), None),
    "duplicate key": (field(1, entry("a", ONE) + entry("a", TWO)), ints(2)),
    "duplicate key of another kind": (field(1, entry("a", feature(floats(1.5))) + entry("a", TWO)), ints(2)),
    "duplicate key with no kind last": (field(1, entry("a", ONE) + entry("a", b"")), None),
    "joined examples": (holding(ONE) + holding(TWO), ints(2)),
    "unknown field after the features": (holding(ONE) + UNKNOWN, ints(1)),
    "unknown field before the features": (UNKNOWN + holding(ONE), ints(1)),
    "unknown field among the entries": (field(1, UNKNOWN + entry("a", ONE)), ints(1)),
    "unknown field after the list": (holding(ONE + UNKNOWN), ints(1)),
    "unknown field before the list": (holding(UNKNOWN + ONE), ints(1)),
    "unknown field after the run": (holding(field(3, RUN + UNKNOWN)), ints(1)),
    "unknown field before the run": (holding(field(3, UNKNOWN + RUN)), ints(1)),
    "unknown field among strings": (
        holding(field(1, field(1, b"x") + field(2, b"?") + field(1, b"y"))),
        strings(b"x", b"y"),
    ),
    "padded outer tag": (b"\x8a\x00" + holding(ONE)[1:], ints(1)),
    "padded entry tag": (field(1, b"\x8a\x00" + entry("a", ONE)[1:]), ints(1)),
}
LEGAL = {name: (payload, {"a": stored}) for name, (payload, stored) in LEGAL.items()}
LEGAL["entry with no key"] = field(1, field(1, field(2, ONE))), {"": ints(1)}
LEGAL["joined examples with other keys"] = (
    holding(ONE) + field(1, entry("b", TWO)),
    {"a": ints(1), "b": ints(2)},
)
LEGAL["duplicate key far apart"] = (
    field(1, entry("a", ONE) + entry("b", ONE) + entry("a", TWO)),
    {"a": ints(2), "b": ints(1)},
)
LEGAL["zero bytes"] = b"", {}

MALFORMED = {
    "key that is not UTF-8": field(1, field(1, field(1, b"\xff") + field(2, ONE))),
    "floats with spare bytes": field(1, entry("f", field(2, field(1, b"\0" * 5)))),
    "run that ends inside a varint": holding(field(3, field(1, b"\x81"))),
    "varint of eleven bytes": holding(field(3, field(1, b"\x80" * 10 + b"\x01"))),
    "run longer than its list": holding(field(3, b"\x0a\x02\x01")),
    "string longer than its list": field(1, entry("s", field(1, b"\x0a\x01x\x0a\x05y"))),
    "entry longer than the record": holding(ONE)[:-1],
    "stray byte at the end": holding(ONE) + b"\x0a",
}
