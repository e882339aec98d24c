"""Bad input gets an error with the file, the record, the feature and the fix."""

import bz2
import gzip
import lzma
import pickle

import pytest

import tfrcodec as tfr
from tests.core import model, wire
from tests.core.wire import floats, ints, strings

every_decoder = pytest.mark.parametrize(
    "read",
    [tfr.read, lambda *a: list(tfr.read_batches(*a, batch_size=7)), lambda *a: list(tfr.read_examples(*a))],
    ids=["read", "read_batches", "read_examples"],
)
PAYLOADS = [wire.example(record) for record in wire.numbered(range(10))]
SIZE = len(wire.framed(PAYLOADS[:1]))


def until_error(items):
    """What an iterator gives before it reports damage, and the error."""
    found = []
    with pytest.raises(tfr.CorruptRecordError) as caught:
        found.extend(items)
    return found, caught.value


def test_the_errors_form_one_family():
    assert issubclass(tfr.CorruptRecordError, tfr.TFRecordError)
    assert issubclass(tfr.SchemaError, tfr.TFRecordError)
    assert issubclass(tfr.TFRecordError, ValueError)


def test_an_error_keeps_its_place_when_sent_between_processes(path):
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.read(wire.save(path, [{"n": ints(1)}, {}]), {"n": tfr.Fixed("int64")})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (tfr.SchemaError, str(caught.value))
    assert (*model.place(copy), copy.offset) == (str(path), 1, "n", SIZE)


MISFITS = {
    "too many": (tfr.Fixed("int64"), ints(1), ints(1, 2), "VarLen"),
    "too few": (tfr.Fixed("float32", (2,)), floats(1, 2), floats(1), "VarLen"),
    "too many strings": (tfr.Fixed("bytes"), strings(b"abcd"), strings(b"a", b"b"), "VarLen"),
    "empty despite a default": (tfr.Fixed("int64", default=0), ints(1), ints(), "VarLen"),
    "no kind": (tfr.Fixed("int64"), ints(1), None, "default"),
    "wrong kind": (tfr.Fixed("int64"), ints(2**21), floats(1), "float"),
    "wrong kind and empty": (tfr.VarLen("int64"), ints(1), strings(), "bytes"),
    "narrowing": (tfr.Fixed("uint8"), ints(255), ints(256), "uint8"),
    "narrowing a list": (tfr.VarLen("uint64"), ints(1, 2, 3), ints(1, -1), "uint64"),
    "not a boolean": (tfr.Fixed("bool"), ints(1), ints(2), "bool"),
    "infinite as float16": (tfr.Fixed("float16"), floats(1), floats(1e6), "float16"),
    "not text": (tfr.VarLen("str"), strings(b"a", b"b"), strings(b"\xff"), "bytes"),
    "half a character each": (tfr.VarLen("str"), strings(b"a"), strings(b"\xc3", b"\xa9"), "bytes"),
    "not whole rows": (tfr.Fixed("int64", (None, 2)), ints(1, 2), ints(1, 2, 3), "3"),
    "raw size": (tfr.Raw("int16", (2,)), strings(b"abcd"), strings(b"abc"), "3"),
    "raw items": (tfr.Raw("int16", (None,)), strings(b"abcd"), strings(b"abc"), "3"),
    "raw in two values": (tfr.Raw("uint8", (2,)), strings(b"ab"), strings(b"a", b"b"), "2"),
    "raw from numbers": (tfr.Raw("uint8", ()), strings(b"a"), ints(1), "int64"),
}
for name, tensor, hint in [
    ("tensor dtype", "08031200220401000000", "int32"),
    ("tensor shape", "080112041202080222080000803f00000000", "shape"),
    ("tensor size", "080112002203000080", ""),
    ("no tensor", "ffff", ""),
]:
    scalar = strings(bytes.fromhex("0801120022040000803f"))
    MISFITS[name] = tfr.Tensor("float32", ()), scalar, strings(bytes.fromhex(tensor)), hint


@every_decoder
@pytest.mark.parametrize("name", MISFITS)
def test_a_record_that_does_not_fit_the_schema_is_named(path, read, name):
    spec, good, bad, hint = MISFITS[name]
    wire.save(path, [{"a": good}] * 123 + [{"a": bad}] + [{"a": good}] * 50)
    with pytest.raises(tfr.SchemaError) as caught:
        read(path, {"a": spec})
    assert model.place(caught.value) == (str(path), 123, "a")
    assert caught.value.offset == 123 * len(wire.framed([wire.example({"a": good})]))
    assert all(part in str(caught.value) for part in (str(path), "record 123", "'a'"))
    assert hint in str(caught.value).partition("'a'")[2]


@pytest.mark.parametrize("name", MISFITS)
def test_a_payload_that_does_not_fit_the_schema_is_named(name):
    spec, good, bad, _ = MISFITS[name]
    payloads = [wire.example({"a": feature}) for feature in (good, good, bad)]
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.parse_examples(payloads, {"a": spec})
    assert (caught.value.record, caught.value.feature) == (2, "a")
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.decode_example(payloads[2], {"a": spec})
    assert caught.value.feature == "a"


@every_decoder
def test_records_are_numbered_within_their_own_file_across_blocks(tmp_path, read):
    good = wire.framed([wire.example({"n": ints(1), "blob": strings(bytes(5000))})])
    (tmp_path / "a").write_bytes(good * 10)
    (tmp_path / "b").write_bytes(good * 2000 + wire.framed([b""]))
    with pytest.raises(tfr.SchemaError) as caught:
        read(tmp_path, {"n": tfr.Fixed("int64")})
    assert (*model.place(caught.value), caught.value.offset) == (
        str(tmp_path / "b"),
        2000,
        "n",
        len(good) * 2000,
    )


def test_a_misfit_in_a_feature_list_names_the_record_and_not_the_step(path):
    lists = [[ints(1, 2)] * 3] * 4 + [[ints(1, 2), ints(3)]]
    path.write_bytes(wire.framed(wire.sequence_example({}, {"s": steps}) for steps in lists))
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.read(path, {"s": tfr.Sequence(tfr.Fixed("int64", (2,)))})
    assert model.place(caught.value) == (str(path), 4, "s")


@pytest.mark.parametrize("infer", [tfr.read, tfr.infer_schema, lambda path: list(tfr.read_batches(path))])
def test_a_feature_that_changes_kind_cannot_be_one_column(path, infer):
    with pytest.raises(tfr.SchemaError) as caught:
        infer(wire.save(path, [{"a": ints(1)}] * 40 + [{"a": floats(1)}]))
    assert model.place(caught.value) == (str(path), 40, "a")


@pytest.mark.parametrize(
    "read",
    [
        lambda path: tfr.read(path, columns=["lable"]),
        lambda path: list(tfr.read_batches(path, columns=["lable"])),
        lambda path: tfr.read(path, {"label": tfr.Fixed("int64")}, columns=["lable"]),
        lambda path: tfr.read(path, {"lable": tfr.Fixed("int64")}),
        lambda path: list(tfr.read_examples(path, {"lable": tfr.Fixed("int64")})),
    ],
)
def test_a_misspelt_feature_gets_the_closest_name(path, read):
    with pytest.raises(tfr.SchemaError, match="label") as caught:
        read(wire.save(path, [{"label": ints(1), "image": strings(b"")}] * 3))
    assert caught.value.feature == "lable"


@pytest.mark.parametrize(
    "payload",
    [
        b"plain text",
        b"\x09" + bytes(8) + b"\x10\x05",
        bytes.fromhex("0801120022040000803f"),
        wire.field(1, wire.example({"a": ints(1)})) * 2,
        wire.field(1, wire.example({"a": strings(b"x")})) + wire.field(2, wire.example({"q": strings(b"y")})),
    ],
    ids=["text", "event", "tensor", "ranking list", "ranking list with context"],
)
@every_decoder
def test_a_payload_that_is_no_example_points_to_read_records(path, read, payload):
    path.write_bytes(wire.framed([payload] * 3))
    with pytest.raises(tfr.TFRecordError, match="read_records") as caught:
        read(path)
    assert model.place(caught.value)[:2] == (str(path), 0)
    assert list(tfr.read_records(path)) == [payload] * 3
    with pytest.raises(tfr.TFRecordError):
        tfr.decode_example(payload)


LOOK_ALIKES = {
    "LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n",
    "TFRecord": b"a,b\n1,2\n3,4\n5,6\n7,8\n",
    "gzip|TFRecord": gzip.compress(b"a,b\n1,2\n3,4\n5,6\n7,8\n"),
    "bz": bz2.compress(wire.framed(PAYLOADS)),
    "xz": lzma.compress(wire.framed(PAYLOADS)),
}


@pytest.mark.parametrize("cause", LOOK_ALIKES)
def test_a_file_of_another_format_is_refused_with_the_cause(path, cause):
    path.write_bytes(LOOK_ALIKES[cause])
    with pytest.raises(tfr.TFRecordError, match=str(path.name)) as caught:
        tfr.read(path)
    message = str(caught.value).replace(str(path), "").lower()
    assert any(word in message for word in cause.lower().split("|"))


def test_every_changed_bit_is_caught_at_its_record(path):
    for bit in range(SIZE * 8):
        content = bytearray(wire.framed(PAYLOADS))
        content[2 * SIZE + bit // 8] ^= 1 << bit % 8
        path.write_bytes(content)
        found, error = until_error(tfr.read_records(path))
        assert (found, str(error.path), error.record, error.offset) == (PAYLOADS[:2], str(path), 2, 2 * SIZE)


@pytest.mark.parametrize("read", [tfr.read, tfr.count, tfr.infer_schema, lambda p: list(tfr.read_batches(p))])
def test_every_reader_verifies_checksums(path, read):
    path.write_bytes(wire.framed(PAYLOADS)[:-1] + b"?")
    with pytest.raises(tfr.CorruptRecordError, match="record 9"):
        read(path)


def test_a_cut_file_gives_its_whole_records_and_then_an_error(path):
    for kept in range(1, SIZE):
        path.write_bytes(wire.framed(PAYLOADS)[: 9 * SIZE + kept])
        rows, error = until_error(tfr.read_examples(path))
        assert (len(rows), error.record, error.offset) == (9, 9, 9 * SIZE)
        assert "cut" in str(error).replace(str(path), "")


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_a_compressed_file_without_its_end_never_reads_as_complete(path, compression):
    content = wire.framed(PAYLOADS, compression)
    for size in range(3, len(content)):
        path.write_bytes(content[:size])
        found, _ = until_error(tfr.read_records(path))
        assert found == PAYLOADS[: len(found)]
    assert found == PAYLOADS


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_junk_after_a_compressed_stream_is_reported(path, compression):
    path.write_bytes(wire.framed(PAYLOADS, compression) + b"junk that is no stream")
    assert until_error(tfr.read_records(path))[0] == PAYLOADS


@pytest.mark.parametrize("length", [2**40, 2**62, 2**64 - 1])
def test_an_absurd_length_is_a_format_error(path, length):
    path.write_bytes(wire.framed(PAYLOADS) + wire.header(length) + bytes(100))
    found, error = until_error(tfr.read_records(path))
    assert (found, error.record) == (PAYLOADS, 10)


def test_a_spec_for_the_other_part_of_a_record_does_not_read_as_missing():
    payload = wire.sequence_example({"c": ints(1)}, {"s": [ints(2)]})
    for schema in ({"s": tfr.VarLen("int64")}, {"c": tfr.Sequence(tfr.VarLen("int64"))}):
        with pytest.raises(tfr.SchemaError, match="Sequence"):
            tfr.parse_examples([payload] * 20, schema)


def test_rows_of_a_misspelt_column_end_in_an_error(path):
    with pytest.raises(tfr.SchemaError, match="label"):
        list(tfr.read_examples(wire.save(path, [{"label": ints(1)}]), columns=["lable"]))


LARGE = [wire.example({"n": ints(n), "blob": strings(bytes(900 + n % 200))}) for n in range(6000)]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("record", [0, 1, 700, 3333, 5999])
@pytest.mark.parametrize(
    "at", [0, 1, 5, 9, 40, -1], ids=["length", "next byte", "huge", "crc", "payload", "end"]
)
def test_damage_in_a_large_file_is_placed_the_same_with_and_without_threads(path, workers, record, at):
    content, offset = bytearray(wire.framed(LARGE)), sum(map(len, LARGE[:record])) + 16 * record
    content[offset + at % (len(LARGE[record]) + 16)] ^= 4
    path.write_bytes(content)
    schema = {"n": tfr.Fixed("int64")}
    for numbers in [
        (tfr.decode_example(payload)["n"][0] for payload in tfr.read_records(path)),
        (row["n"][0] for row in tfr.read_examples(path, columns=["n"], workers=workers)),
        (n for batch in tfr.read_batches(path, workers=workers) for n in batch["n"]),
        (n for batch in tfr.read_batches(path, schema, batch_size=77, workers=workers) for n in batch["n"]),
    ]:
        found, error = until_error(numbers)
        assert (found, error.record, error.offset) == (list(range(record)), record, offset)
    for read in (tfr.read, tfr.infer_schema, tfr.count):
        with pytest.raises(tfr.CorruptRecordError, match=f"record {record} "):
            read(path, workers=workers)
