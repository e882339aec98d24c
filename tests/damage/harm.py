"""Seeded files, seeded damage to them, and the records that each damage leaves untouched."""

import io
from itertools import accumulate, pairwise

import tfrcodec as tfr
from tests.core import wire
from tests.core.wire import floats, ints, strings

KINDS = ["flip", "overwrite", "zeros", "insert", "remove", "front", "cut"]


def payloads(rng, count):
    """Distinct payloads of one of several families."""
    family = rng.choice(["one size", "examples", "noise", "sparse", "mixed sizes", "one int64"])

    def payload(number):
        tag = number.to_bytes(3, "little")
        if family == "one size":
            return wire.example({"n": ints(1000 + number), "x": floats(rng.random(), 0.0)})
        if family == "examples":
            tokens = [rng.randrange(50_000) for _ in range(rng.randrange(60))]
            return wire.example({"n": ints(number), "t": ints(*tokens), "s": strings(rng.randbytes(9))})
        if family == "one int64":  # with its checksum, such a payload is a valid header
            return (37 * number).to_bytes(8, "little")
        if family == "sparse":
            return bytes(rng.randrange(200)) + tag + bytes(rng.randrange(30))
        return tag + rng.randbytes(rng.randrange(200 if family == "noise" else rng.choice([4, 40, 5000])))

    return [payload(number) for number in range(count)]


def nesting_payloads(rng, count):
    """Payloads of which some hold framed records, each of which starts with b"inner"."""

    def inner():
        return wire.framed(b"inner" + rng.randbytes(rng.randrange(1, 40)) for _ in range(rng.randint(1, 8)))

    def payload(number):
        tag = b"outer%d" % number
        return rng.choice(
            [
                lambda: tag + rng.randbytes(rng.randrange(90)),
                inner,
                lambda: tag + inner() + b"-" + rng.randbytes(rng.randrange(50)),
                lambda: wire.example({"file": strings(inner()), "n": ints(number)}),
                lambda: wire.example({"a": strings(inner(), inner()), "b": strings(tag, inner())}),
                lambda: tag + wire.framed([b"inner" + inner(), b"inner" + tag]),
            ]
        )()

    return [payload(number) for number in range(count)]


def damage(rng, size, kind=None):
    """Return `(start, end, new)`: bytes `start:end` of a file give way to `new`, or None to flip a bit."""
    kind = kind or rng.choice(KINDS)
    start = 0 if kind == "front" else rng.randrange(size)
    length = rng.randint(1, rng.choice([4, 30, 300, 3000]))
    end = min(start + length, size)
    return {
        "flip": (start, start + 1, None),
        "overwrite": (start, end, rng.randbytes(end - start)),
        "zeros": (start, end, bytes(end - start)),
        "insert": (start, start, rng.randbytes(length)),
        "remove": (start, end, b""),
        "front": (0, 0, rng.randbytes(length)),
        "cut": (start, size, b""),
    }[kind]


def apply(rng, originals, damages):
    """Return the damaged file, and the payloads whose frames it still holds whole, in order."""
    whole = wire.framed(originals)
    content, origin = bytearray(whole), list(range(len(whole)))
    for start, end, new in sorted(damages, key=lambda damage: damage[:2], reverse=True):
        content[start:end] = new = bytes([whole[start] ^ 1 << rng.randrange(8)]) if new is None else new
        if len(new) != end - start:
            origin[start:end] = [None] * len(new)
    now_at = {old: new for new, old in enumerate(origin)}
    untouched = []
    bounds = accumulate((len(payload) + 16 for payload in originals), initial=0)
    for payload, (start, end) in zip(originals, pairwise(bounds)):
        # Damage can put back the very bytes that it took, so look from both of a record's ends.
        places = [now_at.get(start, -1), now_at.get(end - 1, -1) - (end - 1 - start)]
        if any(place >= 0 and content.startswith(whole[start:end], place) for place in places):
            untouched.append(payload)
    return bytes(content), untouched


def joins_two_records(whole, start, end):
    """Tell whether removing these bytes is the same as removing from one header to another."""

    def is_header(at):
        return whole.startswith(wire.header(int.from_bytes(whole[at : at + 8], "little")), at)

    def is_same(shift):
        return whole[: start + shift] + whole[end + shift :] == whole[:start] + whole[end:]

    shifts = range(max(-12, -start), 13)
    return any(is_header(start + shift) and is_header(end + shift) and is_same(shift) for shift in shifts)


def repaired(path, content, **options):
    """Return the payloads that `repair` saves from a file with this content, and its report."""
    path.write_bytes(content)
    saved = io.BytesIO()
    report = tfr.repair(path, saved, **options)
    return unframed(saved.getvalue()), report


def unframed(content):
    found, at = [], 0
    while at < len(content):
        size = int.from_bytes(content[at : at + 8], "little")
        found.append(content[at + 12 : at + 12 + size])
        at += size + 16
    assert wire.framed(found) == content
    return found


def kinds(report):
    return [loss.kind for loss in report.losses]
