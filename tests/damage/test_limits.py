"""The stated limits, each tried in a process whose memory and processor time are capped."""

import os
import subprocess
import sys
import zlib

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.core.wire import ints, strings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

CAPPED = """
import resource, sys
import tfrcodec as tfr, tfrcodec.damage, tfrcodec.reader
path, spare = sys.argv[1], int(sys.argv[2])
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + spare
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))  # far above linear work, far below quadratic
try:
    print(eval(sys.argv[3]))
except tfr.TFRecordError as error:
    print(type(error).__name__, error)
"""
MB = 2**20


def capped(path, expression, megabytes=150):
    """Return what `expression` gives, or the error, with only so much memory to spare."""
    command = [sys.executable, "-c", CAPPED, path, str(megabytes * MB), expression]
    # By default each thread reserves 64 MB of addresses that it may never use.
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "MALLOC_ARENA_MAX": "1"}
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.strip()


def gzipped(head, zeros):
    """A small gzip file that inflates to `head` and `zeros` megabytes of zeros."""
    return zlib.compress(head, wbits=31) + zlib.compress(bytes(16 * MB), wbits=31) * (zeros // 16)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (wire.header(2**62), "limit for a record is 2,147,483,647"),
        (wire.header(2**64 - 1), "limit for a record"),
        (wire.header(2**31), "limit for a record"),
        (wire.header(2**62)[:8] + b"oops", "does not match its checksum"),
        (wire.header(2**31 - 1), "is cut"),
    ],
    ids=["2**62", "2**64-1", "2**31", "wrong checksum", "within the limit"],
)
def test_a_false_length_is_refused_before_anything_is_allocated(path, header, cause, compression):
    content = wire.framed([b"first"]) + header + b"?" * 3 * MB
    path.write_bytes(zlib.compress(content, wbits=31) if compression else content)
    message = capped(path, "(tfr.verify(path).records == 1) and tfr.count(path)", 60)
    assert message.startswith("CorruptRecordError") and "record 1 (byte 21)" in message and cause in message


def test_a_record_that_would_inflate_past_the_limit_is_refused_unread(path):
    path.write_bytes(gzipped(wire.header(2**32), 4096))
    assert "limit for a record" in capped(path, "tfr.count(path)", 60)


def test_zeros_that_inflate_without_end_are_checked_in_bounded_memory(path):
    path.write_bytes(gzipped(wire.framed([b"first"]), 512))
    assert capped(path, "tfr.verify(path).losses[0][2:5]", 80) == f"(21, {512 * MB}, 'zeros')"


@pytest.mark.parametrize("name", ["huge.tfrecord", "huge.gz"])
def test_a_record_of_hundreds_of_megabytes_is_written_and_read(tmp_path, name):
    path, size = tmp_path / name, 300 * MB
    write = f"tfr.write(path, {{'blob': [bytes({size}), b'']}}, fast_deflate={name.endswith('gz')})"
    assert capped(path, write, 1400) == "2"
    assert capped(path, "tfr.verify(path).summary()", 750) == "2 intact records in 1 file, no damage"
    assert capped(path, "len(tfr.read(path)['blob'][0])", 1400) == str(size)
    path.unlink()


def test_millions_of_tiny_records_are_read_in_bounded_memory(path):
    path.write_bytes(wire.framed([wire.example({"n": ints(1)}), wire.example({"n": ints(300)})]) * 3_000_000)
    assert capped(path, "sum(int(b['n'].sum()) for b in tfr.read_batches(path))", 150) == "903000000"
    assert capped(path, "tfr.verify(path).records", 60) == "6000000"
    path.unlink()


def test_ten_thousand_features_are_read(path):
    path.write_bytes(wire.framed([wire.example({f"f{n}": ints(n) for n in range(10_000)})] * 100))
    assert capped(path, "sum(int(c.sum()) for c in tfr.read(path).values())", 400) == str(100 * 49_995_000)


def test_a_new_key_in_every_record_gives_rows_and_refuses_nearly_empty_columns(path):
    wire.save(path, ({f"key {n}": ints(n)} for n in range(40_000)))
    rows = "sum(int(v[0]) for row in tfr.read_examples(path) for v in row.values())"
    assert capped(path, rows, 300) == "799980000"
    for call in ("tfr.read(path)", "next(tfr.read_batches(path))"):
        message = capped(path, call, 300)
        assert message.startswith("SchemaError") and "limit" in message and "columns=" in message
    assert capped(path, "len(tfr.read(path, columns=['key 7'])['key 7'])", 300) == "40000"


def test_more_keys_than_the_limit_are_refused(path, monkeypatch):
    monkeypatch.setattr("tfrcodec.example.infer.MAX_FEATURES", 100)
    assert len(tfr.infer_schema(wire.save(path, [{f"k{n}": strings(b"") for n in range(100)}]))) == 100
    with pytest.raises(tfr.SchemaError, match="more than 100 different keys"):
        tfr.infer_schema(wire.save(path, [{f"k{n}": strings(b"") for n in range(101)}]))


def test_headers_that_claim_the_same_bytes_over_and_over_are_refused(path):
    path.write_bytes(wire.header(8 * MB) * MB)
    message = capped(path, "tfr.verify(path)")
    assert message.startswith("CorruptRecordError") and "overlap" in message


def test_skipping_dense_damage_holds_little_memory(path):
    path.write_bytes((wire.framed([b"good"]) + wire.framed([bytes(2 * MB)])[:-1] + b"?") * 100)
    assert capped(path, "len(list(tfr.read_records(path, on_corrupt=id)))", 60) == "100"
    path.unlink()


def test_gzip_headers_that_each_overrun_all_the_others_take_linear_time(path):
    path.write_bytes(b"\x1f\x8b\x08" * 300_000)
    assert capped(path, "(report := tfr.verify(path)).records, report.ok") == "(0, False)"
