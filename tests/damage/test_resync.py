"""Finding the file's own records again, and no others."""

import io
from random import Random

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.core.wire import ints, strings
from tests.damage import harm
from tfrcodec.framing.resync import find_headers

BEFORE, AFTER = [b"one", b"two two"], [b"three", b"four", b"five five"]
INNER = wire.framed([b"inner %d" % number for number in range(4)])
NESTS = {
    "bare": INNER,
    "in an Example": wire.example({"file": strings(INNER), "label": ints(7)}),
    "in two values": wire.example({"files": strings(INNER, INNER)}),
    "between other bytes": b"a prefix " + INNER + b" and a much longer suffix",
    "twice over": wire.framed([INNER, b"x"]),
}
START = len(wire.framed(BEFORE))


def test_headers_are_found_at_any_offset_and_of_any_length():
    rng = Random(0)
    lengths = [0, 1, 255, 256, 65_535, 65_536, 2**24, 2**31 - 1, *rng.sample(range(2**31), 300)]
    content, expected = b"", []
    for length in lengths:
        content += rng.choice([bytes, rng.randbytes])(rng.randrange(4000))
        expected.append(len(content))
        content += wire.header(length) + wire.header(length + 2**31) + wire.header(length)[:-1]
        content += bytes([wire.header(length)[-1] ^ 1])
    data = np.frombuffer(content, np.uint8)
    assert find_headers(data, 0, len(data)).tolist() == expected
    assert find_headers(data, expected[3], expected[-1] + 11).tolist() == expected[3:-1]
    assert find_headers(data, expected[3] + 1, expected[-1] + 12).tolist() == expected[4:]


@pytest.mark.parametrize("nest", NESTS)
def test_no_flipped_bit_lets_a_nested_record_out(path, nest):
    whole = wire.framed([*BEFORE, NESTS[nest], *AFTER])
    size = len(NESTS[nest]) + 16
    for at in range(START, START + size):
        content = bytearray(whole)
        content[at] ^= 1 << at % 8
        saved, report = harm.repaired(path, content, keep_ambiguous=True)
        assert saved == BEFORE + AFTER
        assert [loss[2:5] for loss in report.losses] == [(START, size, "flipped")]


@pytest.mark.parametrize("nest", NESTS)
@pytest.mark.parametrize("after", [AFTER, []])
def test_no_range_that_takes_the_header_lets_a_nested_record_out(path, nest, after):
    whole = wire.framed([*BEFORE, NESTS[nest], *after])
    for size in range(1, len(NESTS[nest]) + 16):
        for new in (bytes(size), Random(size).randbytes(size), b"?" * 13):
            assert harm.repaired(path, whole[:START] + new + whole[START + size :])[0] in (
                BEFORE + after,
                *([[*BEFORE, NESTS[nest], *after]] if new[0] == whole[START] else []),
            )


@pytest.mark.parametrize("nest", NESTS)
def test_no_cut_lets_a_nested_record_out(path, nest):
    whole = wire.framed([*BEFORE, NESTS[nest]])
    for size in range(START, len(whole)):
        assert harm.repaired(path, whole[:size])[0] == BEFORE


def test_a_payload_that_ends_inside_a_nested_record_is_told_by_its_checksum(path):
    whole = wire.framed([*BEFORE, INNER[:-6], *AFTER])
    assert harm.repaired(path, whole[:START] + bytes(12) + whole[START + 12 :])[0] == BEFORE + AFTER


def test_a_nested_file_of_many_blocks_stays_inside(path):
    inner = wire.framed(Random(0).randbytes(1000) for _ in range(6000))
    whole = wire.framed([*BEFORE, wire.example({"file": strings(inner)}), *AFTER])
    saved, report = harm.repaired(path, whole[:START] + bytes(500) + whole[START + 500 :])
    assert saved == BEFORE + AFTER
    assert harm.kinds(report) == ["zeros", "ambiguous", "junk"]


def test_bytes_with_two_readings_are_reported_and_saved_only_on_request(path):
    tail = wire.framed(AFTER)
    cut_from_a_nest = wire.framed([*BEFORE, b"12345678" + tail + bytes(100)])[: START + 20 + len(tail)]
    saved, report = harm.repaired(path, cut_from_a_nest)
    assert saved == BEFORE
    assert report.losses[-1][2:5] == (START + 20, len(tail), "ambiguous")
    saved, report = harm.repaired(path, cut_from_a_nest, keep_ambiguous=True)
    assert saved == BEFORE + AFTER and "ambiguous" not in harm.kinds(report)


def test_junk_around_and_between_long_stretches_costs_no_record(path):
    payloads = [b"record %03d" % number for number in range(90)]
    parts = [wire.framed(payloads[start : start + 30]) for start in (0, 30, 60)]
    saved, report = harm.repaired(path, b"\r\n--boundary--\r\n".join([b"", *parts, b""]))
    assert (saved, harm.kinds(report)) == (payloads, ["junk"] * 4)


@pytest.mark.parametrize("junk", [b"\x1f\x8b\x08", b"\x78\x9c", b"<html>Not found</html>", b"PK\x03\x04"])
def test_junk_in_front_that_looks_like_another_format_costs_no_record(path, junk):
    assert harm.repaired(path, junk + wire.framed(AFTER))[0] == AFTER


def test_damage_in_every_other_record_costs_only_those(path):
    payloads = harm.payloads(Random(1), 600)
    records = [bytearray(wire.framed([payload])) for payload in payloads]
    for number, record in enumerate(records[::2]):
        record[number % len(record)] ^= 16
    assert harm.repaired(path, b"".join(records))[0] == payloads[1::2]


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, content):
        self.source = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer)[:4093])


@pytest.mark.parametrize("kind", harm.KINDS)
def test_damage_at_the_end_of_a_buffer_is_handled_like_any_other(kind):
    rng = Random(kind)
    originals = [rng.randbytes(rng.randrange(3, 300)) for _ in range(1900)]
    for shift in range(-320, 40, 45):
        start, end, new = harm.damage(rng, 1, kind)
        size = 0 if kind in ("insert", "front") else 10**6 if kind == "cut" else 1 if new is None else 60
        start += (2**18 + shift) * (kind != "front")
        new = new if not new or not size else rng.randbytes(size) if any(new) else bytes(size)
        end = min(start + size, len(wire.framed(originals)))
        content, untouched = harm.apply(rng, originals, [(start, end, new)])
        assert list(tfr.read_records(Trickle(content), on_corrupt=lambda _: None)) == untouched


def test_a_header_that_straddles_two_buffers_is_found():
    for size in range(2**18 - 14, 2**18 + 2):
        source = io.BytesIO(b"?" * size + wire.framed(AFTER))
        assert list(tfr.read_records(source, on_corrupt=lambda _: None)) == AFTER
