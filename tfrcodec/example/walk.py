"""Find protobuf fields in many messages at once, one cursor for each message.

Only the usual encoding is accepted. Anything else, legal or not, raises `Unusual`, and protobuf
then has the last word. Each step checks its ranges before the next step uses them.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrcodec.example.varint import read_varints
from tfrcodec.example.wire import FIELD_1, FIELD_2
from tfrcodec.spans import Array, expand_ranges, offsets_of

_LENGTH_BYTES = 5
_TOO_LONG = 2**40
_TAG_AND_LENGTH = np.uint8(2)
_ROUND = 6
_FEW_CURSORS = 24  # below this, a Python loop beats a round of NumPy calls


class Unusual(Exception):
    """These records are not in the usual encoding."""

    def __init__(self, records: Array) -> None:
        self.records = records


class Ranges(NamedTuple):
    """Byte ranges of a block, and the record that each is in."""

    starts: Array
    ends: Array
    records: Array

    def pick(self, index: Array | slice) -> Ranges:
        return Ranges(self.starts[index], self.ends[index], self.records[index])

    def require(self, usual: Array) -> None:
        if not usual.all():
            raise Unusual(self.records[~usual])


def read_fields(data: Array, positions: Array) -> tuple[Array, Array]:
    """Return where the content starts and ends of the fields whose tags are at `positions`."""
    lengths = data[1:].take(positions)
    starts = positions + 2
    if lengths.max(initial=0) < 0x80:
        return starts, starts + lengths
    second = data[2:].take(positions)
    has_second = lengths >> 7
    second *= has_second
    if second.max() < 0x80:
        starts += has_second
        return starts, starts + (second.astype(np.uint16) << 7 | lengths & 0x7F)
    lengths, sizes = read_varints(data[1:], positions)
    if sizes.max() > _LENGTH_BYTES:
        lengths[sizes > _LENGTH_BYTES] = _TOO_LONG
    starts += sizes - 1
    return starts, starts + lengths


def content_starts(data: Array, positions: Array) -> Array:
    return (
        positions + 2 if data[1:].take(positions).max(initial=0) < 0x80 else read_fields(data, positions)[0]
    )


def only_field(data: Array, messages: Ranges, tag: int) -> tuple[Ranges, Array]:
    """Return the content of each message's one field, and which messages are exactly that, or empty."""
    starts, ends = read_fields(data, messages.starts)
    usual = ends == messages.ends
    usual &= data.take(messages.starts) == tag
    if not usual.all():
        usual |= messages.starts == messages.ends
        np.minimum(starts, messages.ends, out=starts)
    return Ranges(starts, messages.ends, messages.records), usual


def split_payloads(data: Array, payloads: Ranges) -> tuple[Ranges, Ranges | None]:
    """Return each payload's features, and its feature lists if any payload has them."""
    features, usual = only_field(data, payloads, FIELD_1)
    if usual.all():
        return features, None
    starts, ends = read_fields(data, payloads.starts)
    present = (data.take(payloads.starts) == FIELD_1) & (payloads.starts < payloads.ends)
    starts, ends = np.where(present, starts, payloads.starts), np.where(present, ends, payloads.starts)
    payloads.require(ends <= payloads.ends)
    feature_lists, usual = only_field(data, Ranges(ends, payloads.ends, payloads.records), FIELD_2)
    payloads.require(usual)
    return Ranges(starts, ends, payloads.records), feature_lists


class Repeated(NamedTuple):
    """Where the occurrences of a repeated field start and end, in all `messages`. No tag is checked yet.

    If `lock_step`, every message has equally many, and they are listed as all the first ones,
    then all the second ones. Otherwise they are listed message by message.
    """

    positions: Array
    ends: Array
    counts: Array
    messages: Ranges
    lock_step: bool

    def records(self) -> Array:
        records = self.messages.records
        return (
            np.tile(records, len(self.positions) // len(records))
            if self.lock_step
            else records.repeat(self.counts)
        )

    def starts(self, data: Array) -> Array:
        """Return where each field's content starts, having checked its tag."""
        tags = data.take(self.positions)
        if np.count_nonzero(tags != FIELD_1):
            raise Unusual(self.records()[tags != FIELD_1])
        return content_starts(data, self.positions)

    def contents(self, data: Array) -> Ranges:
        return Ranges(self.starts(data), self.ends, self.records())

    def by_message(self) -> Repeated:
        if not self.lock_step:
            return self
        positions, ends = (array.reshape(-1, len(self.counts)).T.reshape(-1) for array in self[:2])
        return Repeated(positions, ends, self.counts, self.messages, False)


def repeated_fields(data: Array, messages: Ranges) -> Repeated:
    """Walk messages that consist of one field, any number of times."""
    starts, limits = messages.starts, messages.ends
    if len(starts) >= _FEW_CURSORS:
        sample = [0, -1]
        found, counts = _walk_one_by_one(data, starts[sample], limits[sample])
        if (
            counts[0] == counts[1]
            and (matrix := _walk_in_lock_step(data, starts, limits, counts[0])) is not None
        ):
            return Repeated(
                matrix[:-1].reshape(-1),
                matrix[1:].reshape(-1),
                np.full(len(starts), counts[0]),
                messages,
                True,
            )
        if counts[0] > 1 and (even := _evenly_spaced(data, messages, found[1] - found[0])) is not None:
            return even
    positions, count_array = _walk(data, starts, limits)
    walked = messages.pick(count_array > 0)
    lasts = count_array[count_array > 0].cumsum() - 1
    walked.require(read_fields(data, positions.take(lasts))[1] == walked.ends)
    ends = np.empty_like(positions)
    ends[:-1] = positions[1:]
    ends[lasts] = walked.ends
    return Repeated(positions, ends, count_array, messages, False)


def _step(data: Array, cursors: Array, out: Array, limits: Array | None = None) -> None:
    """Put the end of the field at each cursor in `out`. A cursor may have left its message."""
    lengths = data[1:].take(cursors)
    if limits is not None:  # what follows a message must not send its waiting cursor the slow way
        lengths *= cursors < limits
    if lengths.tobytes().isascii():
        np.add(cursors, lengths + _TAG_AND_LENGTH, out)
    else:
        out[:] = read_fields(data, cursors)[1]


def _walk_in_lock_step(data: Array, starts: Array, limits: Array, steps: int) -> Array | None:
    """Return the bounds of `steps` fields in each message as a matrix, or None if any has another number.

    Cursors only go forward, so all stayed inside their messages if the last ones are on the limits.
    """
    if (limits - starts).min() < 2 * steps:
        return None
    matrix = np.empty((steps + 1, len(starts)), np.int64)
    matrix[0] = starts
    try:
        for cursors, following in pairwise(matrix):
            _step(data, cursors, following)
    except IndexError:
        return None
    return matrix if np.array_equal(matrix[-1], limits) else None


def _evenly_spaced(data: Array, messages: Ranges, stride: int) -> Repeated | None:
    """Return the fields if they all have `stride` bytes, which needs no walk."""
    counts, spare = np.divmod(messages.ends - messages.starts, stride)
    if spare.any():
        return None
    positions = expand_ranges(messages.starts, counts, stride)
    ends = positions + stride
    return (
        Repeated(positions, ends, counts, messages, False)
        if np.array_equal(read_fields(data, positions)[1], ends)
        else None
    )


def _walk(data: Array, starts: Array, limits: Array) -> tuple[Array, Array]:
    """Return the positions of the fields that start inside each message, and their counts."""
    counts = np.zeros(len(starts), np.int64)
    owners = (starts < limits).nonzero()[0]
    cursors, limits = starts.take(owners), limits.take(owners)
    rounds: list[tuple[Array, Array]] = []
    # A cursor that has finished waits on its limit until the round is over.
    while len(owners) >= _FEW_CURSORS:
        matrix = np.empty((_ROUND + 1, len(owners)), np.int64)
        matrix[0] = cursors
        for cursors, following in pairwise(matrix):
            _step(data, cursors, following, limits)
            np.minimum(following, limits, out=following)
        inside = matrix < limits
        counts[owners] = inside[:-1].sum(axis=0, dtype=np.uint8) + np.int64(len(rounds) * _ROUND)
        rounds.append((owners, matrix[:-1]))
        kept = inside[-1].nonzero()[0]
        owners, cursors, limits = owners.take(kept), matrix[-1].take(kept), limits.take(kept)
    rest, rest_counts = _walk_one_by_one(data, cursors, limits)
    counts[owners] += np.array(rest_counts, np.int64)
    if not rounds:
        return np.array(rest, np.int64), counts
    firsts = offsets_of(counts)
    positions = np.empty(firsts[-1] + _ROUND, np.int64)
    positions[expand_ranges(firsts.take(owners) + len(rounds) * _ROUND, np.array(rest_counts, np.int64))] = (
        rest
    )
    # A waiting cursor lands on an earlier step of a later message, so going backwards overwrites it.
    for number, (reached, matrix) in reversed(list(enumerate(rounds))):
        slots = firsts.take(reached)
        for step in reversed(range(_ROUND)):
            positions[number * _ROUND + step :][slots] = matrix[step]
    return positions[: firsts[-1]], counts


def _walk_one_by_one(data: Array, cursors: Array, limits: Array) -> tuple[list[int], list[int]]:
    view = data.data
    positions: list[int] = []
    counts = []
    for cursor, limit in zip(cursors.tolist(), limits.tolist()):
        before = len(positions)
        while cursor < limit:
            positions.append(cursor)
            length = view[cursor + 1]
            cursor += 2
            shift = 7
            while length >> shift:
                if shift == 7 * _LENGTH_BYTES:
                    length = _TOO_LONG
                    break
                length += (view[cursor] - 1) << shift  # the -1 clears the last byte's top bit
                cursor += 1
                shift += 7
            cursor += length
        counts.append(len(positions) - before)
    return positions, counts
