"""Find protobuf fields in many messages at once, one cursor for each message.

Only the usual encoding is accepted. Anything else, legal or not, raises `Unusual`, and protobuf
then has the last word. Each step checks its ranges before the next step uses them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfrcodec.example.varint import read_varints
from tfrcodec.example.wire import FIELD_1, FIELD_2
from tfrcodec.spans import Array, expand_ranges, offsets_of

_LENGTH_BYTES = 5
_TOO_LONG = 2**40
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
    lengths, sizes = read_varints(data[1:], positions, _LENGTH_BYTES)
    if sizes.max() > _LENGTH_BYTES:
        lengths[sizes > _LENGTH_BYTES] = _TOO_LONG
    starts += sizes - 1
    return starts, starts + lengths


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
    """The contents of a repeated field, in all messages.

    If `lock_step`, every message has equally many, and they are listed as all the first ones,
    then all the second ones. Otherwise they are listed message by message.
    """

    fields: Ranges
    counts: Array
    lock_step: bool

    def by_message(self) -> Ranges:
        if not self.lock_step:
            return self.fields
        return Ranges(*(array.reshape(-1, len(self.counts)).T.reshape(-1) for array in self.fields))


def repeated_fields(data: Array, messages: Ranges) -> Repeated:
    """Walk messages that consist of field 1, any number of times."""
    total = len(messages.starts)
    counts = np.zeros(total, np.int64)
    owners = (messages.starts < messages.ends).nonzero()[0]
    cursors, limits = messages.starts.take(owners), messages.ends.take(owners)
    steps: list[tuple[Array, Array]] = []
    while len(owners) >= _FEW_CURSORS:
        steps.append((owners, cursors))
        cursors = read_fields(data, cursors)[1]
        going = cursors < limits
        if np.count_nonzero(going) < len(going):
            messages.pick(owners).require(cursors <= limits)
            counts[owners] = len(steps)
            kept = going.nonzero()[0]
            owners, cursors, limits = owners.take(kept), cursors.take(kept), limits.take(kept)
    lock_step = bool(steps) and len(steps[-1][0]) == total and not len(owners)
    if lock_step:
        positions = np.concatenate([found for _, found in steps])
        records = np.tile(messages.records, len(steps))
    else:
        rest, rest_counts, usual = _walk_one_by_one(data, cursors, limits)
        messages.pick(owners).require(usual)
        counts[owners] = rest_counts + len(steps)
        firsts = offsets_of(counts)
        positions = np.empty(firsts[-1], np.int64)
        for step, (reached, found) in enumerate(steps):
            positions[step:][firsts.take(reached)] = found
        positions[expand_ranges(firsts.take(owners) + len(steps), rest_counts)] = rest
        records = messages.records.repeat(counts)
    fields = Ranges(*read_fields(data, positions), records)
    fields.require(data.take(positions) == FIELD_1)
    return Repeated(fields, counts, lock_step)


def _walk_one_by_one(data: Array, cursors: Array, limits: Array) -> tuple[Array, Array, Array]:
    """Return the positions of the remaining fields, their counts, and which walks ended on the limit."""
    view = data.data
    positions: list[int] = []
    counts, usual = [], []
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
        usual.append(cursor == limit)
    return np.array(positions, np.int64), np.array(counts, np.int64), np.array(usual, bool)
