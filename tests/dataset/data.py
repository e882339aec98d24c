"""Numbered records, written by hand from the wire format."""

import numpy as np

from tests.core import wire


def name_of(number):
    return b"x" * (number % 7) + b"%d" % number


def payload(number):
    features = {"n": wire.floats(number), "name": wire.strings(name_of(number))}
    return wire.example(features | {"ids": wire.ints(*range(number % 4))})


def write(path, numbers, compression=None):
    """Write records of unequal size."""
    path.write_bytes(wire.framed(map(payload, numbers), compression))
    return path


def write_even(path, numbers, size=8, compression=None):
    """Write records of one size, which PyTorch can collate."""
    rows = ({"n": wire.floats(n), "x": wire.floats(*[n / 2] * size)} for n in numbers)
    path.write_bytes(wire.framed(map(wire.example, rows), compression))
    return path


def numbers(batches):
    """The numbers in each batch."""
    return [np.asarray(batch["n"]).astype(int).tolist() for batch in batches]


def flat(batches):
    return [number for batch in numbers(batches) for number in batch]


def check_columns(columns, expected):
    assert columns["n"].tolist() == list(expected)
    assert columns["name"].tolist() == [name_of(number) for number in expected]
    assert columns["ids"].tolist() == [list(range(number % 4)) for number in expected]


def check_row(row, number):
    assert (row["n"], row["name"], row["ids"].tolist()) == (number, name_of(number), list(range(number % 4)))
