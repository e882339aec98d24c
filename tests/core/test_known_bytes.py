"""Small cases, against bytes that TensorFlow was seen to write."""

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import model, wire
from tests.core.wire import floats, ints, strings

THREE_KINDS = "0a280a0a0a016112051a030a01010a0d0a0162120812060a040000c03f0a0b0a016312060a040a026869"
SEQUENCE = bytes.fromhex("0a0c0a0a0a016112051a030a010112150a130a0173120e0a051a030a01010a051a030a0102")


@pytest.mark.parametrize(
    ("payload", "record"),
    [
        ("", "0000000000000000 29039807 d8ea82a2"),
        ("61", "0100000000000000 0175de41 61 786ee428"),
        (THREE_KINDS, f"2a00000000000000 ae8d91f5 {THREE_KINDS} 5f45a81a"),
    ],
)
@pytest.mark.parametrize("copies", [1, 2000])
def test_framing(path, payload, record, copies):
    with tfr.Writer(path) as writer:
        for _ in range(copies):
            writer.write_record(bytes.fromhex(payload))
    assert path.read_bytes() == bytes.fromhex(record) * copies
    payloads = list(tfr.read_records(path))
    assert payloads == [bytes.fromhex(payload)] * copies
    assert type(payloads[0]) is bytes


@pytest.mark.parametrize(
    ("record", "payload"),
    [
        ({}, "0a00"),
        ({"a": ints()}, "0a090a070a016112021a00"),
        ({"a": floats()}, "0a090a070a016112021200"),
        ({"a": strings()}, "0a090a070a016112020a00"),
        ({"a": strings(b"")}, "0a0b0a090a016112040a020a00"),
        ({"a": ints(0, 300)}, "0a0e0a0c0a016112071a050a0300ac02"),
        ({"a": ints(-1)}, "0a150a130a0161120e1a0c0a0affffffffffffffffff01"),
        ({"a": floats(-0.0)}, "0a0f0a0d0a0161120812060a0400000080"),
        ({"c": strings(b"hi"), "a": ints(1), "b": floats(1.5)}, THREE_KINDS),
    ],
)
def test_examples(path, record, payload):
    payload, schema, [row] = bytes.fromhex(payload), model.varlen_schema([record]), model.rows([record])
    assert tfr.encode_example(row, schema) == payload
    model.assert_rows([tfr.decode_example(payload)], [record])
    assert tfr.write(path, [row] * 2, schema or None) == 2
    assert path.read_bytes() == wire.framed([payload] * 2)
    model.assert_rows(tfr.read_examples(path), [record] * 2)


def test_a_feature_with_no_kind_is_none():
    assert tfr.decode_example(bytes.fromhex("0a070a050a01611200")) == {"a": None}


def test_a_payload_of_zero_bytes_is_a_row_with_no_features(path):
    path.write_bytes(wire.framed([b"", b"\n\0", b"\n\0\x12\0"]))
    assert list(tfr.read_examples(path)) == [{}, {}, {}]
    assert tfr.read(path) == {}
    assert tfr.read(path, {"a": tfr.Fixed("int64", default=4)})["a"].tolist() == [4, 4, 4]


def test_a_key_comes_after_the_keys_that_it_prefixes():
    payload = tfr.encode_example(dict.fromkeys(["b", "a", "ab", "image", "image/x", "label"], 1))
    in_order = dict.fromkeys(["ab", "a", "b", "image/x", "image", "label"], ints(1))
    assert payload == wire.example(in_order, keep_order=True)


def test_sequence_examples():
    assert tfr.encode_sequence_example({"a": 1}, {"s": [[1], [2]]}) == SEQUENCE
    assert tfr.encode_sequence_example({"a": 1}, {"s": np.array([[1], [2]])}) == SEQUENCE
    assert tfr.encode_sequence_example({}, {"s": []}).hex() == "12070a050a01731200"
    assert tfr.encode_sequence_example({"a": 1}, {}) == SEQUENCE[:14]
    context, lists = tfr.decode_sequence_example(SEQUENCE)
    model.assert_rows([context], [{"a": ints(1)}])
    assert {name: steps.tolist() for name, steps in lists.items()} == {"s": [[1], [2]]}
    assert tfr.encode_sequence_example(context, lists) == SEQUENCE
    assert tfr.encode_example(tfr.decode_example(SEQUENCE)) == SEQUENCE


@pytest.mark.parametrize(
    ("dtype", "value", "tensor"),
    [
        ("float32", 1, "0801120022040000803f"),
        ("float32", [1, 0], "080112041202080222080000803f00000000"),
        ("bool", [1, 0], "080a12041202080222020100"),
        ("float16", [1, 0], "08131204120208022204003c0000"),
        ("float32", [], "080112021200"),
        ("int64", [[], []], "08091206120208021200"),
        ("bytes", b"hi", "0807120042026869"),
        ("bytes", [b"a", b"", b"bc"], "0807120412020803420161420042026263"),
    ],
)
def test_serialized_tensors(dtype, value, tensor):
    schema = {"t": tfr.Tensor(dtype, np.shape(value))}
    payload = wire.example({"t": strings(bytes.fromhex(tensor))})
    assert tfr.encode_example({"t": value if dtype == "bytes" else np.array(value, dtype)}, schema) == payload
    assert tfr.parse_examples([payload] * 2, schema)["t"].tolist() == [value] * 2


@pytest.mark.parametrize(
    ("compression", "content"),
    [(None, ""), ("gzip", "1f8b080000000000000303000000000000000000"), ("zlib", "789c030000000001")],
)
def test_files_of_no_records(path, compression, content):
    assert tfr.write(path, [], compression=compression) == 0
    assert path.read_bytes().hex() == content
    assert (tfr.read(path), tfr.infer_schema(path), tfr.count(path)) == ({}, {}, 0)
    assert [*tfr.read_batches(path), *tfr.read_examples(path), *tfr.read_records(path)] == []
