"""Values are stored exactly, or refused, the same way from rows, columns and single records."""

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import model, wire, workloads
from tests.core.wire import floats, ints, strings

TIMESTAMPS = [1_700_000_000.25, 1_700_000_000.5]


def by_rows(path, values, schema=None):
    tfr.write(path, [{"a": value} for value in values], schema)
    return list(tfr.read_records(path))


def by_column(path, values, schema=None):
    tfr.write(path, {"a": values}, schema)
    return list(tfr.read_records(path))


def by_batches_of_one(path, values, schema=None):
    with tfr.Writer(path, schema) as writer:
        for index in range(len(values)):
            writer.write_batch({"a": values[index : index + 1]})
    return list(tfr.read_records(path))


def one_by_one(path, values, schema=None):
    return [tfr.encode_example({"a": value}, schema) for value in values]


every_route = pytest.mark.parametrize("write", [by_rows, by_column, by_batches_of_one, one_by_one])
together = pytest.mark.parametrize("write", [by_rows, by_column])


def stored(*features):
    return [wire.example({} if feature is None else {"a": feature}) for feature in features]


@every_route
@pytest.mark.parametrize(
    ("values", "features"),
    [
        ([True, False], [ints(1), ints(0)]),
        (np.array([[True, False]]), [ints(1, 0)]),
        ([-(2**63), 2**63 - 1], [ints(-(2**63)), ints(2**63 - 1)]),
        (np.array([-1, 127], "int8"), [ints(-1), ints(127)]),
        (np.array([255], "uint8"), [ints(255)]),
        (np.array([2**63 - 1], "uint64"), [ints(2**63 - 1)]),
        ([[np.uint64(2**60 + 1), -1]], [ints(2**60 + 1, -1)]),
        (np.array([300], ">i4"), [ints(300)]),
        (np.array([[1.5, 2]], ">f4"), [floats(1.5, 2)]),
        (np.array([1.5], "float16"), [floats(1.5)]),
        ([0.1, 1e-60, 2.0**100], [floats(0.1), floats(0.0), floats(2.0**100)]),
        ([np.inf, -np.inf, np.nan], [floats(np.inf), floats(-np.inf), floats(np.nan)]),
        ([[1, 2.5]], [floats(1, 2.5)]),
        (["é", "a\0", ""], [strings(b"\xc3\xa9"), strings(b"a\0"), strings(b"")]),
        ([b"abc", b"", b"x\0"], [strings(b"abc"), strings(b""), strings(b"x\0")]),
        ([[b"x\0", "y\0"]], [strings(b"x\0", b"y\0")]),
        ([bytearray(b"ab"), memoryview(b"cd")], [strings(b"ab"), strings(b"cd")]),
        (np.array(["é", "abc"]), [strings(b"\xc3\xa9"), strings(b"abc")]),
        (np.array([["a", "b"]], np.dtypes.StringDType()), [strings(b"a", b"b")]),
        (np.array([[b"a", b"bc"]]), [strings(b"a", b"bc")]),
        (np.array([b"a\0", None], object), [strings(b"a\0"), None]),
        (np.array([1, 2], object), [ints(1), ints(2)]),
        ([(1, 2), range(3)], [ints(1, 2), ints(0, 1, 2)]),
        ([[[1, 2], [3, 4]]], [ints(1, 2, 3, 4)]),
        (np.asfortranarray(np.arange(8).reshape(2, 2, 2)), [ints(0, 1, 2, 3), ints(4, 5, 6, 7)]),
        (np.arange(8, dtype="float32").reshape(2, 4)[::-1, ::2], [floats(4, 6), floats(0, 2)]),
        (np.zeros((2, 0), "float32"), [floats(), floats()]),
        ([1, None, 3], [ints(1), None, ints(3)]),
        ([None, None], [None, None]),
    ],
    ids=lambda value: f"{value!r:.30}",
)
def test_with_no_schema_the_kind_follows_the_values(path, write, values, features):
    assert write(path, values) == stored(*features)


@every_route
@pytest.mark.parametrize(
    ("spec", "value"),
    [
        (None, 2**63),
        (None, -(2**63) - 1),
        (None, [-1, 2**63]),
        (None, 2**64),
        (None, np.uint64(2**63)),
        (None, 1e300),
        (None, [0.5, 2**24 + 1]),
        (None, [0.5, 2**60 + 1]),
        (None, 1j),
        (None, {"nested": 1}),
        (None, {1, 2}),
        (None, object()),
        (None, [1, "a"]),
        (None, ["a", 1]),
        (None, [1, None]),
        (None, "\ud800"),
        (tfr.Fixed("float32"), 1e300),
        (tfr.Fixed("float16"), 1e6),
        (tfr.Fixed("float32"), "1.5"),
        (tfr.Fixed("int64"), 1.5),
        (tfr.Fixed("int64"), np.nan),
        (tfr.Fixed("int64"), 2.0**63),
        (tfr.Fixed("int64"), "1"),
        (tfr.Fixed("uint8"), 256),
        (tfr.Fixed("uint8"), -1),
        (tfr.Fixed("uint64"), 2**63),
        (tfr.Fixed("bool"), 2),
        (tfr.Fixed("bytes"), 1),
        (tfr.Fixed("int64"), [1, 2]),
        (tfr.Fixed("int64"), []),
        (tfr.Fixed("int64", (3,)), [1, 2]),
        (tfr.Fixed("int64", (2, 3)), np.zeros((3, 2), "int64")),
        (tfr.Fixed("int64", (None, 2)), [1, 2, 3]),
        (tfr.VarLen("int8"), [1, 128]),
        (tfr.Raw("uint8", (2,)), [1, 256]),
        (tfr.Raw("uint8", (2,)), [0.5, 1.0]),
        (tfr.Raw("uint8", (2,)), [1, 2, 3]),
        (tfr.Raw("float32", ()), 1e300),
        (tfr.Tensor("int8", ()), 200),
        (tfr.Tensor("int64", (2, 3)), np.zeros((3, 2), "int64")),
        (tfr.Image((2, 2, 3)), np.full((2, 2, 3), 0.5)),
        (tfr.Image((2, 2, 3)), np.zeros((3, 2, 3), "uint8")),
        (tfr.Sequence(tfr.Fixed("int64", (2,))), [[1, 2], [3]]),
    ],
    ids=lambda value: f"{value!r:.40}".partition(" at 0x")[0],
)
def test_a_value_that_does_not_fit_is_refused(path, write, spec, value):
    with pytest.raises(tfr.SchemaError) as caught:
        write(path, [value], spec and {"a": spec})
    assert caught.value.feature == "a"
    assert model.names(path.parent) == []


@every_route
@pytest.mark.parametrize("values", [[16777217.0], [2.0**23 + 0.5], TIMESTAMPS, np.array(TIMESTAMPS)], ids=str)
def test_coarse_rounding_needs_a_schema(path, write, values):
    with pytest.raises(tfr.SchemaError, match=r"(?s)Fixed\(.float32.*Raw\(.float64"):
        write(path, values)
    assert write(path, values, {"a": tfr.Fixed("float32")}) == stored(*map(floats, values))


@every_route
def test_rounding_by_less_than_a_half_needs_no_schema(path, write):
    assert write(path, [2.0**23 + 0.25]) == stored(floats(2.0**23))


@every_route
@pytest.mark.parametrize("spec", [tfr.Raw, tfr.Tensor])
def test_raw_and_tensor_keep_every_double(path, write, spec):
    values, schema = [0.1, 16777217.0, 1e300, *TIMESTAMPS], {"a": spec("float64", ())}
    assert tfr.parse_examples(write(path, values, schema), schema)["a"].tolist() == values


@every_route
def test_uneven_nested_lists_point_to_sequence(path, write):
    with pytest.raises(tfr.SchemaError, match="Sequence"):
        write(path, [[[1], [2, 3]]])


@pytest.mark.parametrize("write", [by_rows, by_column, by_batches_of_one])
@pytest.mark.parametrize("feature", [ints(1, 2, 3), floats(1.5), strings(b"x")])
def test_an_empty_list_takes_the_kind_of_the_other_rows(path, write, feature):
    kind, values = feature
    assert write(path, [values, []]) == stored(feature, (kind, []))


@together
@pytest.mark.parametrize("before", [1, 3000])
def test_an_empty_list_takes_the_kind_of_later_rows(path, write, before):
    model.assert_same(
        write(path, [[]] * before + [[b"x"]]), stored(strings()) * before + stored(strings(b"x"))
    )


@pytest.mark.parametrize("write", [by_rows, by_column, by_batches_of_one])
@pytest.mark.parametrize("before", [1, 5000])
def test_a_whole_number_after_floats_is_stored_as_a_float(path, write, before):
    before = 1 if write is by_batches_of_one else before
    model.assert_same(write(path, [1.5] * before + [2]), stored(floats(1.5)) * before + stored(floats(2)))


@together
@pytest.mark.parametrize("before", [1, 20_000])
def test_a_fraction_after_integers_is_never_cut_or_given_another_kind(path, write, before):
    try:
        payloads = write(path, [1] * before + [2.5])
    except tfr.SchemaError as error:
        assert (error.record, error.feature) == (before, "a")
    else:
        model.assert_same(payloads, stored(floats(1)) * before + stored(floats(2.5)))


@pytest.mark.parametrize("write", [by_rows, by_column, by_batches_of_one])
@pytest.mark.parametrize(
    "values", [[1, "a"], [b"a", 1.5], [0.5, 2**24 + 1], [2**24 + 1, 0.5], [0.5, 2**60 + 1]], ids=str
)
def test_a_change_of_kind_that_cannot_be_exact_is_refused(path, write, values):
    with pytest.raises(tfr.SchemaError) as caught:
        write(path, values)
    assert caught.value.feature == "a"


@together
@pytest.mark.parametrize("bad", [256, [1, 2], "x"])
def test_a_refusal_names_the_record_deep_in_the_data(path, write, bad):
    with pytest.raises(tfr.SchemaError) as caught:
        write(path, [1] * 12_345 + [bad] + [1] * 10, {"a": tfr.Fixed("uint8")})
    assert model.place(caught.value) == (str(path), 12_345, "a")


def test_a_refusal_names_the_record_deep_in_an_array(path):
    values = np.zeros((100_000, 8))
    values[99_000, 5] = 1e300
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.write(path, {"a": values})
    assert model.place(caught.value) == (str(path), 99_000, "a")


def test_the_masked_values_of_an_array_are_never_stored(path):
    try:
        payloads = by_column(path, np.ma.array([1, 2], mask=[False, True]))
    except tfr.SchemaError as error:
        assert error.feature == "a"
    else:
        assert payloads == stored(ints(1), None)


def test_a_key_that_the_schema_lacks_is_refused(path):
    schema = {"label": tfr.Fixed("int64")}
    for data in ([{"label": 1, "lable": 1}], {"label": [1], "lable": [1]}):
        with pytest.raises(tfr.SchemaError) as caught:
            tfr.write(path, data, schema)
        assert caught.value.feature == "lable"
    with pytest.raises(tfr.SchemaError, match="lable"):
        tfr.encode_example({"lable": 1}, schema)


def test_a_feature_of_the_schema_may_be_absent(path):
    for data in ([{"a": 1}], {"a": [1]}):
        tfr.write(path, data, {"a": tfr.Fixed("int64"), "b": tfr.Fixed("int64")})
        assert list(tfr.read_records(path)) == stored(ints(1))


def test_columns_of_unequal_length_are_refused_with_both_lengths(path):
    with pytest.raises(tfr.TFRecordError) as caught:
        tfr.write(path, {"images": np.zeros((701, 2)), "labels": np.arange(699)})
    assert all(part in str(caught.value) for part in ("images", "labels", "701", "699"))


@pytest.mark.parametrize(
    "data",
    [None, 3, "text", [1, 2], [b"payload"], np.zeros((2, 2)), {"a": 1}, {"a": "text"}, {1: [1]}, [{1: 1}]],
    ids=repr,
)
def test_data_that_is_neither_columns_nor_rows_is_refused(path, data):
    with pytest.raises((TypeError, ValueError)):
        tfr.write(path, data)
    assert model.names(path.parent) == []


@pytest.mark.parametrize("name", ["uniform", "sparse keys", "odd keys", "long lists", "megabytes varying"])
def test_rows_and_columns_give_the_same_file(path, name):
    records = workloads.examples(name)
    for data in (model.rows(records), model.columns(records)):
        tfr.write(path, data)
        model.assert_same(path.read_bytes(), wire.framed(map(wire.example, records)))


def test_an_empty_integer_list_is_still_one_when_written_again(path):
    original = wire.save(path, [{"labels": ints()}, {"labels": ints(1, 2, 3)}]).read_bytes()
    for data in (tfr.read(path), list(tfr.read_examples(path))):
        tfr.write(path, data)
        assert path.read_bytes() == original


@pytest.mark.parametrize("raw", [False, True])
def test_a_row_is_taken_at_the_call(path, raw):
    def reusing_buffers():
        row = {"i": np.zeros(2, "int64"), "f": np.zeros(1, "float32"), "l": [0], "b": bytearray(1)}
        row["r"] = np.zeros(1, "uint8")
        for number in range(100):
            for value in row.values():
                value[0] = number
            yield row

    records = [
        {"i": ints(n, 0), "f": floats(float(n)), "l": ints(n), "b": strings(bytes([n]))}
        | {"r": strings(bytes([n])) if raw else ints(n)}
        for n in range(100)
    ]
    schema = model.varlen_schema(records) | {"r": tfr.Raw("uint8", (1,))} if raw else None
    tfr.write(path, reusing_buffers(), schema)
    model.assert_rows(tfr.read_examples(path), records)
    with tfr.Writer(path, schema) as writer:
        for row in reusing_buffers():
            writer.write(row)
    model.assert_rows(tfr.read_examples(path), records)


def test_batches_and_payloads_are_taken_at_the_call(path):
    batch, payload = np.array([1, 2]), bytearray(stored(ints(3))[0])
    with tfr.Writer(path) as writer:
        writer.write_batch({"a": batch})
        writer.write_record(payload)
        batch[:], payload[-1] = 0, 0
    assert list(tfr.read_records(path)) == stored(ints(1), ints(2), ints(3))


@pytest.mark.parametrize("feature", [ints(), floats(), strings()])
def test_one_record_keeps_the_kind_of_its_empty_list(feature):
    [payload] = stored(feature)
    assert tfr.encode_example(tfr.decode_example(payload)) == payload


@pytest.mark.parametrize("feature", [ints(1), floats(1.0), strings(b"x")])
def test_an_empty_list_takes_the_kind_of_a_later_batch(path, feature):
    kind, values = feature
    assert by_batches_of_one(path, [[], [], values, []]) == stored(*[(kind, [])] * 2, feature, (kind, []))


def test_feature_lists_with_no_steps_settle_no_kind(path):
    payloads = [wire.sequence_example({}, {"s": steps}) for steps in ([], [ints(1)], [])]
    with tfr.Writer(path) as writer:
        for payload in payloads:
            writer.write(tfr.decode_example(payload))
            writer.flush()
    assert list(tfr.read_records(path)) == payloads


@every_route
@pytest.mark.parametrize(
    ("spec", "values"),
    [(tfr.Image(), ["cat.jpg"]), (tfr.Raw("float32"), ["abcd"]), (tfr.Raw("float64"), np.array([2**53 + 1]))],
)
def test_text_is_no_image_and_raw_is_exact(path, write, spec, values):
    with pytest.raises(tfr.SchemaError):
        write(path, values, {"a": spec})


def test_a_refused_large_batch_loses_no_other_row(path):
    values = np.zeros((100_000, 20))
    values[-1, -1] = 1e300
    with tfr.Writer(path) as writer:
        writer.write({"a": 1.5})
        with pytest.raises(tfr.SchemaError):
            writer.write_batch({"a": values})
    assert list(tfr.read_records(path)) == stored(floats(1.5))
