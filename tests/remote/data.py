import random

import tfrcodec as tfr
from tests.core import wire


def content(numbers, compression=None):
    return wire.framed(map(wire.example, wire.numbered(numbers)), compression)


def large(count, size=100_000, seed=0):
    """A file of records of one length, each with its number and a blob."""
    blob = random.Random(seed).randbytes
    rows = ({"blob": wire.strings(blob(size)), "n": wire.floats(n)} for n in range(count))
    return wire.framed(map(wire.example, rows))


def numbers(source, store):
    return tfr.read(source, columns=["n"], **store.options)["n"].tolist()
