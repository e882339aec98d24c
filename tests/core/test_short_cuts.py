"""Each fast path equals the plain way, also when one record among many leaves it."""

import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests.core import model, unusual, wire
from tests.core.wire import floats, ints, strings
from tfrcodec import spans

EDGES = [value for bits in range(7, 64, 7) for value in (2**bits - 1, 2**bits) if value < 2**63]


def table(rng, size, keys=("n", "big", "ratio", "name", "a_much_longer_feature_name", "tag")):
    makers = [
        lambda: ints(rng.randrange(100)),
        lambda: ints(rng.choice([*EDGES, -1, -(2**63)])),
        lambda: floats(rng.randrange(64) / 4),
        lambda: strings(rng.randbytes(rng.randrange(13))),
        lambda: floats(rng.randrange(64) / 8),
        lambda: strings(b"t%d" % rng.randrange(99)),
    ]
    return [{key: make() for key, make in zip(keys, makers)} for _ in range(size)]


@pytest.mark.parametrize("shuffled", [False, True])
def test_any_changed_byte_among_alike_records_reads_as_that_record_does_alone(shuffled):
    rng = random.Random(1)
    records = table(rng, 200)
    if shuffled:
        records = [dict(rng.sample(list(record.items()), len(record))) for record in records]
    payloads = [wire.example(record, keep_order=True) for record in records]
    schema = model.varlen_schema(records)

    def outcome(some, row):
        try:
            columns = tfr.parse_examples(some, schema)
        except tfr.TFRecordError:
            return None
        return {name: model.exact(column[row : row + 1].tolist()) for name, column in columns.items()}

    for row in (0, 77):
        for at in range(len(payloads[row])):
            for flip in (1, 0x08, 0x80):
                changed = bytearray(payloads[row])
                changed[at] ^= flip
                among = outcome([*payloads[:row], changed, *payloads[row + 1 :]], row)
                # Alone, the record goes through protobuf.
                assert among == outcome([changed], 0), (row, at, flip)


@pytest.mark.parametrize("at", [0, 150, 299])
@pytest.mark.parametrize("name", unusual.LEGAL)
def test_an_unusual_record_reads_among_enough_alike_ones(name, at):
    payload, record = unusual.LEGAL[name]
    records = table(random.Random(2), 300)
    payloads = [wire.example(other) for other in records]
    payloads[at] += payload
    records[at] = records[at] | record
    model.assert_columns(tfr.parse_examples(payloads), records, inferred=True)


def test_the_last_of_two_entries_wins_also_where_every_record_has_both():
    first, second = table(random.Random(3), 300), table(random.Random(4), 300)
    for again in ({"n": ints(5)}, {"n": ints(*range(200))}, second[0]):
        payloads = [
            wire.field(
                1, b"".join(wire.example({key: value})[2 + (len(value[1]) > 99) :] for key, value in items)
            )
            for items in ([*record.items(), *again.items()] for record in first)
        ]
        expected = [record | again for record in first]
        model.assert_columns(tfr.parse_examples(payloads), expected, inferred=True)
        assert (
            tfr.parse_examples(payloads, columns=["n"])["n"].reshape(300, -1).tolist()
            == [again["n"][1]] * 300
        )


@pytest.mark.parametrize("largest", [*EDGES, 2**63 - 1, -1])
def test_long_runs_of_integers_of_every_width(path, largest):
    rng = random.Random(largest)
    pool = [value for value in [0, 1, *EDGES] if largest < 0 or value <= largest]
    records = [{"a": ints(*rng.choices([*pool, largest], k=rng.randrange(3000)))} for _ in range(60)]
    tfr.write(path, model.columns(records))
    model.assert_same(list(tfr.read_records(path)), [wire.example(record) for record in records])
    model.assert_columns(tfr.read(path), records, inferred=True)


@pytest.mark.parametrize("at", [1, 40])
@pytest.mark.parametrize(
    ("change", "stored"),
    [
        ({"n": None}, {"n": None}),
        ({"n": [1, 2]}, {"n": ints(1, 2)}),
        ({"n": np.int8(3), "ratio": 2}, {"n": ints(3), "ratio": floats(2.0)}),
        ({"name": "é"}, {"name": strings(b"\xc3\xa9")}),
        ({"name": bytearray(b"x")}, {"name": strings(b"x")}),
        ({"ratio": 2.0**100}, {"ratio": floats(2.0**100)}),
        ({"new": 1}, {"new": ints(1)}),
    ],
    ids=str,
)
def test_a_row_unlike_the_scalars_before_it_is_stored_as_it_is(path, at, change, stored):
    records = table(random.Random(5), 60)
    rows = [{key: values[0] for key, (_, values) in record.items()} for record in records]
    rows[at] |= change
    records[at] = {key: value for key, value in (records[at] | stored).items() if value}
    tfr.write(path, rows)
    model.assert_same(list(tfr.read_records(path)), [wire.example(record) for record in records])


@pytest.mark.parametrize(
    "bad", [{"n": 2**63}, {"n": "1"}, {"ratio": 16777217.0}, {"name": 1}, {"list": ["x"]}], ids=str
)
def test_a_refused_row_among_scalars_loses_no_other(path, bad):
    records = [record | {"list": ints(1, 2)} for record in table(random.Random(6), 9)]
    with tfr.Writer(path) as writer:
        for index, record in enumerate(records):
            row = {key: values if key == "list" else values[0] for key, (_, values) in record.items()}
            if index == 4:
                with pytest.raises(tfr.SchemaError):
                    writer.write(row | bad)
            writer.write(row)
    model.assert_same(list(tfr.read_records(path)), [wire.example(record) for record in records])


def test_long_values_behave_like_packed_ones(path):
    rng = random.Random(7)
    values = [rng.randbytes(rng.randrange(3000, 9000)) for _ in range(100)]
    wire.save(path, [{"a": strings(value)} for value in values])
    for use, expected in [
        (lambda column: column.tolist(), values),
        (lambda column: [column[7], column[-1]], [values[7], values[-1]]),
        (lambda column: column[10:20][2:4].tolist(), values[12:14]),
        (lambda column: column[[5, 3]].tolist(), [values[5], values[3]]),
        (lambda column: column[10:20].data.tobytes(), b"".join(values[10:20])),
        (lambda column: pickle.loads(pickle.dumps(column[1:3])).tolist(), values[1:3]),
    ]:
        assert use(tfr.read(path)["a"]) == expected


def test_a_bytes_column_compares_value_by_value():
    column = tfr.BytesColumn.from_list([b"cat", b"cat\0", b"dog"])
    assert (column == "cat").tolist() == (column == b"cat").tolist() == [True, False, False]
    assert (column != [b"cat", b"cat", b"dog"]).tolist() == [False, True, False]


def test_batches_can_be_written_as_they_are_read(path):
    original = wire.save(path, table(random.Random(8), 100)).read_bytes()
    assert tfr.write(path, tfr.read_batches(path, batch_size=7)) == 100
    assert path.read_bytes() == original


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 30, 300]),
    st.sampled_from([(0, 3), (5, 9), (0, 70), (40, 3000)]),
)
def test_spans_are_copied_as_slices_would_copy_them(seed, count, extremes):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(*extremes, count)
    source = rng.integers(0, 256, extremes[1] + 50, np.uint8)
    starts = rng.integers(0, len(source) - lengths + 1)
    pieces = [source[start : start + length].tobytes() for start, length in zip(starts, lengths)]
    assert spans.pack_spans(source, starts, lengths)[0].tobytes() == b"".join(pieces)
    assert spans.split_spans(source, starts, lengths) == pieces
    target = np.zeros(lengths.sum() + count, np.uint8)
    spans.copy_spans(target, spans.offsets_of(lengths + 1)[:-1], source, starts, lengths)
    assert target.tobytes() == b"\0".join([*pieces, b""])


@pytest.mark.parametrize("key", ["s", "input_token_ids", "a" * 200])
@pytest.mark.parametrize("most", [2, 4, 9])
def test_feature_lists_of_any_key_length_spoil_no_neighbour(path, key, most):
    pairs = [({"id": ints(i)}, {key: [ints(1)] * (1 + i % most)}) for i in range(300)]
    rows = [{"id": i, key: [1] * (1 + i % most)} for i in range(300)]
    tfr.write(path, rows, {"id": tfr.Fixed("int64"), key: tfr.Sequence(tfr.Fixed("int64"))})
    model.assert_same(list(tfr.read_records(path)), [wire.sequence_example(*pair) for pair in pairs])


@pytest.mark.parametrize(
    "value", [np.complex64(1 + 2j), np.int64(2**60 + 1), np.datetime64(5, "ns")], ids=repr
)
@pytest.mark.filterwarnings("ignore")
def test_a_row_of_many_floats_refuses_what_one_float_would(path, value):
    first = dict.fromkeys("abcd", 0.5)
    with pytest.raises(tfr.SchemaError):
        tfr.write(path, [first, first | {"d": value}])


def test_a_rare_feature_behaves_like_any_other(tmp_path):
    records = [{"n": ints(n)} | ({"rare": ints(n, 1)} if n % 700 == 5 else {}) for n in range(3000)]
    expected = [record["rare"][1] if "rare" in record else None for record in records]
    files = [wire.save(tmp_path / "a", records), wire.save(tmp_path / "b.gz", records, "gzip")]
    assert tfr.read(files)["rare"].tolist() == expected * 2
    assert pickle.loads(pickle.dumps(tfr.read(files)["rare"][700:1500])).tolist() == expected[700:1500]
    assert [
        row for batch in tfr.read_batches(files, batch_size=999) for row in batch["rare"].tolist()
    ] == expected * 2


@pytest.mark.parametrize("size", [1, 50])
def test_a_signalling_nan_is_quiet_by_every_route(path, size):
    value = np.array([0x7F800001, 0xFF800002], np.uint32).view(np.float32)
    quiet = bytes.fromhex("0100c07f0200c0ff")
    steps = {"a": tfr.Sequence(tfr.Fixed("float32", (2,)))}
    assert quiet in tfr.encode_example({"a": value})
    assert quiet in tfr.encode_example({"a": value}, {"a": tfr.VarLen("float32")})
    for data, schema in [
        ([{"a": value}] * size, None),
        ({"a": np.tile(value, (size, 1))}, None),
        ([{"a": value[None]}] * size, steps),
        ([{"a": [value]}] * size, steps),
    ]:
        tfr.write(path, data, schema)
        assert path.read_bytes().count(quiet) == size
