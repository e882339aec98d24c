"""By default every reader gives the records before any damage, and then an error."""

import io

import pytest

import tfrcodec as tfr
from tests.core import wire

PAYLOADS = [wire.example(record) for record in wire.numbered(range(10))]
SIZE = len(wire.framed(PAYLOADS[:1]))

STREAMING = {
    "read_records": lambda source, **options: (
        PAYLOADS.index(payload) for payload in tfr.read_records(source, **options)
    ),
    "read_examples": lambda source, **options: (row["n"][0] for row in tfr.read_examples(source, **options)),
    "read_batches": lambda source, **options: (
        n for batch in tfr.read_batches(source, batch_size=4, **options) for n in batch["n"]
    ),
}
WHOLE = {
    "read": tfr.read,
    "count": tfr.count,
    "infer_schema": tfr.infer_schema,
    "Dataset": lambda source: tfr.Dataset(source)[[0, 1, 2]],
    "read_arrow": lambda source: tfr.read_arrow(source).read_all(),
}


def assert_refused(path, content, before=None, cause=""):
    path.write_bytes(content)
    for name, read in STREAMING.items():
        for source in (path, io.BytesIO(content)):
            found = []
            with pytest.raises(tfr.CorruptRecordError, match=cause or None) as caught:
                found.extend(read(source))
            assert found == list(range(len(found) if before is None else before)), name
            assert not before or (caught.value.record, caught.value.offset) == (before, before * SIZE)
    for read in WHOLE.values():
        with pytest.raises(tfr.CorruptRecordError):
            read(path)
    assert not tfr.verify(path).ok


@pytest.mark.parametrize("record", range(3))
def test_every_flipped_bit_is_refused_by_every_reader(path, record):
    for bit in range(8 * SIZE):
        content = bytearray(wire.framed(PAYLOADS[:3]))
        content[record * SIZE + bit // 8] ^= 1 << bit % 8
        assert_refused(path, content, record)


def test_every_cut_inside_a_record_is_refused_by_every_reader(path):
    whole = wire.framed(PAYLOADS[:3])
    for size in range(len(whole)):
        if size % SIZE:
            assert_refused(path, whole[:size], size // SIZE, "is cut")


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_every_cut_of_a_compressed_file_is_refused_by_every_reader(path, compression):
    whole = wire.framed(PAYLOADS, compression)
    for size in range(1, len(whole)):
        assert_refused(path, whole[:size], cause="is cut")
    assert_refused(path, whole[:-4], len(PAYLOADS), "is cut")


def flipped_third(path):
    content = bytearray(wire.framed(PAYLOADS[:5]))
    content[2 * SIZE + 15] ^= 4
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("reader", STREAMING)
def test_skipping_gives_the_other_records_and_warns_of_the_loss(path, reader):
    with pytest.warns(tfr.DataLossWarning, match=rf"{path.name}, record 2 \(byte {2 * SIZE}\)") as warned:
        assert list(STREAMING[reader](flipped_third(path), on_corrupt="skip")) == [0, 1, 3, 4]
    assert [warning.message.loss[:5] for warning in warned] == [(str(path), 2, 2 * SIZE, SIZE, "flipped")]


def test_a_function_is_given_each_loss(path):
    losses = []
    assert tfr.read(flipped_third(path), on_corrupt=losses.append)["n"].tolist() == [0, 1, 3, 4]
    assert tfr.count(path, on_corrupt=losses.append) == 4
    assert tfr.Dataset(path, on_corrupt=losses.append)[[3, 2, 0]]["n"].tolist() == [4, 3, 0]
    assert losses == tfr.verify(path).losses * 3


@pytest.mark.parametrize("byte", range(8))
def test_skipping_a_changed_length_loses_nothing_else_of_two_files(tmp_path, byte):
    first = bytearray(wire.framed(PAYLOADS[:5]))
    first[2 * SIZE + byte] ^= 0x21
    (tmp_path / "a").write_bytes(first)
    (tmp_path / "b").write_bytes(wire.framed(PAYLOADS[5:]))
    losses = []
    assert tfr.read(tmp_path, on_corrupt=losses.append)["n"].tolist() == [0, 1, 3, 4, 5, 6, 7, 8, 9]
    assert [(loss.path, loss.offset) for loss in losses] == [(str(tmp_path / "a"), 2 * SIZE)]


def test_small_files_that_are_whole_only_when_joined_are_refused(tmp_path):
    whole = wire.framed(PAYLOADS)
    (tmp_path / "a").write_bytes(whole[: SIZE + 20])
    (tmp_path / "b").write_bytes(whole[SIZE + 20 :])
    with pytest.raises(tfr.CorruptRecordError, match=r"a, record 1.*cut"):
        tfr.count(tmp_path)


def test_a_misspelt_choice_is_refused_before_any_damage_is_met(path):
    path.write_bytes(wire.framed(PAYLOADS))
    with pytest.raises(ValueError, match="on_corrupt"):
        tfr.count(path, on_corrupt="ignore")
