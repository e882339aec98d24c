"""What is saved from a damaged gzip or zlib file."""

import io
import zlib
from contextlib import suppress
from random import Random

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.damage import harm

both = pytest.mark.parametrize("compression", ["gzip", "zlib"])
PAYLOADS = [wire.example({"n": wire.ints(n), "s": wire.strings(b"%d" % 7**n)}) for n in range(120)]


def inflated_by_zlib(content):
    inflater, plain = zlib.decompressobj(47), b""
    with suppress(zlib.error):
        for at in range(len(content)):
            plain += inflater.decompress(content[at : at + 1])
    return plain


def intact_in(plain, payloads=PAYLOADS):
    return [payload for payload in payloads if wire.framed([payload]) in plain]


@both
def test_a_cut_file_gives_every_record_that_inflates(path, compression):
    whole = wire.framed(PAYLOADS, compression)
    for size in [*range(1, len(whole), 97), *range(len(whole) - 9, len(whole))]:
        saved, report = harm.repaired(path, whole[:size])
        assert saved == intact_in(inflated_by_zlib(whole[:size]))
        assert set(harm.kinds(report)) == {"cut"}


@both
def test_a_flipped_bit_is_found_and_costs_no_record_that_inflates(path, compression):
    whole = wire.framed(PAYLOADS, compression)
    for at in range(10, len(whole), 29):
        content = bytearray(whole)
        content[at] ^= 1 << at % 8
        saved, report = harm.repaired(path, content, keep_ambiguous=True)
        plain = inflated_by_zlib(content)
        assert set(intact_in(plain)) <= set(saved) <= set(PAYLOADS), at
        assert not report.ok or plain == wire.framed(PAYLOADS)


@pytest.mark.parametrize(("compression", "size"), [("gzip", 8), ("zlib", 4)])
def test_a_wrong_trailer_is_reported_and_costs_no_record(path, compression, size):
    for back in range(1, size + 1):
        content = bytearray(wire.framed(PAYLOADS, compression))
        content[-back] ^= 1
        saved, report = harm.repaired(path, content)
        assert (saved, harm.kinds(report)) == (PAYLOADS, ["compression"])


@pytest.mark.parametrize(("compression", "size"), [("gzip", 4), ("zlib", 2)])
def test_a_damaged_compression_header_costs_no_record(path, compression, size):
    for bit in range(8 * size):
        content = bytearray(wire.framed(PAYLOADS, compression))
        content[bit // 8] ^= 1 << bit % 8
        saved, report = harm.repaired(path, content)
        assert saved == PAYLOADS, bit
        assert harm.kinds(report) == ["compression"] or tfr.count(path) == len(PAYLOADS)


@both
def test_junk_around_a_compressed_file_costs_no_record(path, compression):
    whole = wire.framed(PAYLOADS, compression)
    for content in (b"some words in front of it" + whole, whole + b"and behind"):
        saved, report = harm.repaired(path, content)
        assert saved == PAYLOADS and "compression" in harm.kinds(report)


def test_members_after_a_damaged_one_are_saved(path):
    members = [wire.framed(PAYLOADS[start : start + 30], "gzip") for start in range(0, 120, 30)]
    members[1] = members[1][:10] + b"\xff" * 40 + members[1][50:]
    assert harm.repaired(path, b"".join(members))[0] == PAYLOADS[:30] + PAYLOADS[60:]


@both
@pytest.mark.parametrize("alphabet", [256, 100], ids=["stored blocks", "dynamic blocks"])
def test_large_records_are_saved_from_the_blocks_after_a_fault(path, compression, alphabet):
    rng = Random(alphabet)
    payloads = [bytes(rng.choices(range(alphabet), k=40_000 + number)) for number in range(30)]
    whole = wire.framed(payloads, compression)
    middle = len(whole) // 4
    content = whole[:middle] + b"\xff" * 70_000 + whole[middle + 70_000 :]
    assert len(intact_in(inflated_by_zlib(content[: middle + 70_000]), payloads)) < 8
    saved, report = harm.repaired(path, content)
    assert saved == [payload for payload in payloads if payload in saved]
    assert saved[:7] == payloads[:7] and len(saved) > 7
    assert alphabet < 256 or saved[-18:] == payloads[-18:]
    assert "compression" in harm.kinds(report)


def test_a_damaged_file_that_was_compressed_later_is_repaired_like_a_plain_one(path):
    content = b"junk in front" + wire.framed(PAYLOADS)[:-3]
    saved, report = harm.repaired(path, zlib.compress(content, wbits=31))
    assert (saved, harm.kinds(report)) == (PAYLOADS[:-1], ["junk", "cut"])


def test_a_compressed_payload_is_not_unpacked_into_records(path):
    rng = Random(0)
    inner = wire.framed([b"inner" + rng.randbytes(500) for _ in range(20)], "gzip")
    payloads = [rng.randbytes(50_000), rng.randbytes(9000) + inner, rng.randbytes(90_000)]
    whole = wire.framed(payloads, "gzip")
    at = whole.index(inner[:30]) - 30_000
    assert set(harm.repaired(path, whole[:at] + b"\xff" * 29_000 + whole[at + 29_000 :])[0]) <= set(payloads)


def test_a_compressed_pipe_gives_the_records_before_its_fault():
    losses = []
    source = io.BytesIO(wire.framed(PAYLOADS, "gzip")[:-8] + bytes(8))
    assert list(tfr.read_records(source, on_corrupt=losses.append)) == PAYLOADS
    assert [loss.kind for loss in losses] == ["compression"]


@pytest.mark.parametrize("added", [1, 60])
def test_a_member_that_was_added_behind_a_cut_one_is_saved(path, added):
    first, second = wire.framed(PAYLOADS[:60], "gzip"), wire.framed(PAYLOADS[60 : 60 + added], "gzip")
    for size in [*range(3, len(first), 41), *range(len(first) - 9, len(first))]:
        saved, report = harm.repaired(path, first[:size] + second, keep_ambiguous=True)
        before = intact_in(inflated_by_zlib(first[:size] + second), PAYLOADS[:60])
        assert saved == before + PAYLOADS[60 : 60 + added] and not report.ok, size


def test_a_large_member_behind_a_large_cut_one_is_saved(path):
    rng = Random(0)
    payloads = [b"%d" % rng.getrandbits(200) for _ in range(60_000)]
    first, second = wire.framed(payloads[:30_000], "gzip"), wire.framed(payloads[30_000:], "gzip")
    saved = harm.repaired(path, first[:700_000] + second)[0]
    assert len(saved) > 45_000 and saved == payloads[: len(saved) - 30_000] + payloads[30_000:]
