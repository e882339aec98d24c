"""The fuzzer's inputs: a few payloads, and a plan that spreads them over a block of many records.

Checksums are made when an input is run, and most mutations keep the lengths of the enclosing
fields right, so that inputs get past the outer checks.
"""

from random import Random
from typing import NamedTuple

from tests.core import unusual, wire

COUNTS = [1, 2, 13, 17, 25, 70, 130, 260, 520]  # on both sides of where the decoder changes method
_BLOCK_BYTES = 2**16
_FIELD_NUMBERS = [1, 1, 2, 2, 3, 3, 4, 15, 16, 0]


class Case(NamedTuple):
    target: int  # 0 is the framing; the others choose a way to decode
    plan: int  # seeds every choice that the payloads leave open
    parts: list[bytes]


def pack(case):
    parts = (len(part[:0xFFFF]).to_bytes(2) + part[:0xFFFF] for part in case.parts)
    return bytes([case.target]) + case.plan.to_bytes(2) + b"".join(parts)


def unpack(data):
    parts, at = [], 3
    while at < len(data) and len(parts) < 12:
        end = at + 2 + int.from_bytes(data[at : at + 2])
        parts.append(data[at + 2 : end])
        at = end
    return Case(int.from_bytes(data[:1]) % 8, int.from_bytes(data[1:3]), parts or [b""])


def spread(case):
    """Return the payloads of a block: all mixed, in turns, or the first throughout with each other once."""
    rng = Random(case.plan)
    count = min(rng.choice(COUNTS), max(17, _BLOCK_BYTES // max(1, *map(len, case.parts))))
    if (layout := rng.randrange(4)) == 0:
        return rng.choices(case.parts, k=count)
    if layout == 1:
        return (case.parts * count)[:count]
    payloads = case.parts[:1] * count
    for part in case.parts[1:]:
        payloads.insert(rng.choice([0, len(payloads), rng.randrange(len(payloads))]), part)
    return payloads


def mutated(data, seed, mutate_bytes):
    rng = Random(seed)
    target, plan, parts = unpack(data)
    index, move = rng.randrange(len(parts)), rng.randrange(20)
    if move == 0:
        target = rng.randrange(8)
    elif move < 3:
        plan = rng.randrange(2**16)
    elif move == 3:
        parts = parts[:index] + parts[index + 1 :]
    elif move < 7 and parts[index]:  # a twin of one size, as the paths for one layout need
        twin = bytearray(parts[index])
        twin[rng.randrange(len(twin))] = rng.choice([0, 1, 8, 10, 18, 26, 127, 128, rng.randrange(256)])
        parts = [parts[index], bytes(twin)]
    else:
        changed = _mutated_message(parts[index], rng, mutate_bytes)
        parts[index : index + rng.randrange(2)] = [changed]
    return pack(Case(target, plan, parts))


def _mutated_message(message, rng, mutate_bytes):
    fields = _fields(message)
    if not fields or rng.random() < 0.05:
        return mutate_bytes(message, len(message) + rng.choice([1, 16, 300]))
    index = rng.randrange(len(fields))
    number, content = fields[index]
    encoded = [wire.field(*field) for field in fields]
    if rng.random() < 0.8:
        encoded[index] = wire.field(number, _mutated_message(content, rng, mutate_bytes))
    else:
        encoded[index] = rng.choice(
            [
                b"",
                encoded[index] * rng.choice([2, 3, 40]),
                encoded[index] + rng.choice(encoded),
                wire.field(rng.choice(_FIELD_NUMBERS), content),
                wire.field(number, b""),
                wire.field(number, encoded[index]),
                bytes([number << 3 | 2]) + wire.varint(len(content) + rng.choice([-1, 1, 2**31])) + content,
                unusual.padded(number, content[:127]),
                bytes([number << 3 | rng.randrange(8)]) + content,
            ]
        )
        if rng.random() < 0.3:
            rng.shuffle(encoded)
    return b"".join(encoded)


def _fields(message):
    """Return the numbers and contents of the fields, or None unless all are length-delimited."""
    fields, at = [], 0
    while at < len(message):
        tag, size, shift = message[at], 0, 0
        while (at := at + 1) < len(message):
            size, shift = size | (message[at] & 127) << shift, shift + 7
            if message[at] < 128:
                break
        if tag & 0x87 != 2 or at + size >= len(message):
            return None
        fields.append((tag >> 3, message[at + 1 : at + 1 + size]))
        at += 1 + size
    return fields


def seeds():
    """Yield inputs of every shape that the decoder has a path for."""
    rng = Random(0)
    odd = [payload for payload, _ in unusual.LEGAL.values()] + list(unusual.MALFORMED.values())
    for payload in odd:
        yield pack(Case(rng.randrange(1, 8), rng.randrange(2**16), [unusual.holding(unusual.ONE), payload]))
    for number in range(240):
        yield pack(Case(number % 8, rng.randrange(2**16), _like_payloads(rng)))


def _like_payloads(rng):
    names = ["a", "b", "", "ab", "label", "é", "image/encoded", "k" * 8, "k" * 9, "long/" * 30]
    keys = rng.sample(names, rng.randint(1, 5)) + [f"f{n}" for n in range(rng.choice([0, 0, 0, 30]))]
    kinds = {key: rng.choice(["int64", "float32", "bytes"]) for key in keys}
    counts = {
        key: rng.choice([[1], [1], [3], [0, 1, 2], [40], [0, 70]][: 3 if key[:1] == "f" else 6])
        for key in keys
    }
    bits, sizes = rng.choice([[6], [13], [6, 20, 64]]), rng.choice([[4], [0, 1, 9], [130]])
    is_regular, is_sequence = rng.random() < 0.6, rng.random() < 0.25
    makers = {
        "int64": lambda: rng.getrandbits(rng.choice(bits)),
        "float32": lambda: rng.randrange(-99, 99) / 4,
        "bytes": lambda: rng.randbytes(rng.choice(sizes)),
    }

    def feature(key):
        count = rng.choice(counts[key])
        return kinds[key], [
            makers[kinds[key]]() for _ in range(min(count, 3) if kinds[key] == "bytes" else count)
        ]

    def payload():
        chosen = keys if is_regular else rng.sample(keys, rng.randint(0, len(keys)))
        record = {key: feature(key) if is_regular or rng.random() < 0.9 else None for key in chosen}
        if not is_sequence:
            return wire.example(record, keep_order=True)
        lists = {key + "s": [feature(key) for _ in range(rng.randrange(4))] for key in chosen[:2]}
        return wire.sequence_example(record, lists, keep_order=True)

    return [payload() for _ in range(rng.randint(1, 4))]
