import copy

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import model, wire, workloads
from tests.core.wire import floats, ints, strings


@pytest.mark.parametrize("batch_size", [1, 7, 100, 101, 5000])
def test_only_the_last_batch_is_short_even_across_files(tmp_path, batch_size):
    for name, numbers in [("a", range(33)), ("b", []), ("c", range(33, 100))]:
        wire.save(tmp_path / name, wire.numbered(numbers))
    batches = [batch["n"].tolist() for batch in tfr.read_batches(tmp_path, batch_size=batch_size)]
    assert batches == [list(range(100)[start : start + batch_size]) for start in range(0, 100, batch_size)]


def test_batches_have_1024_records_by_default(path):
    wire.save(path, wire.numbered(range(2050)))
    assert [len(batch["n"]) for batch in tfr.read_batches(path)] == [1024, 1024, 2]


@pytest.mark.parametrize("batch_size", [0, -1, 1.5, "8"])
def test_a_batch_size_must_be_a_positive_integer(path, batch_size):
    with pytest.raises((ValueError, TypeError), match="batch_size"):
        list(tfr.read_batches(wire.save(path, wire.numbered([1])), batch_size=batch_size))


def test_columns_selects_features(path):
    wire.save(path, [{"a": ints(1), "b": floats(2.0), "c": strings(b"x")}])
    schema = {"a": tfr.Fixed("uint8"), "c": tfr.Fixed("str"), "absent": tfr.Fixed("int64")}
    assert set(tfr.read(path, columns=["c", "a"])) == {"a", "c"}
    assert set(next(tfr.read_batches(path, columns=["b"]))) == {"b"}
    assert {k: v.tolist() for k, v in tfr.read(path, schema, columns=["c"]).items()} == {"c": ["x"]}


def test_a_feature_that_is_not_selected_may_change_kind(path):
    wire.save(path, [{"a": ints(1), "b": ints(1)}, {"a": ints(2), "b": floats(1.0)}])
    assert tfr.read(path, {"a": tfr.Fixed("int64")})["a"].tolist() == [1, 2]
    assert tfr.read(path, columns=["a"])["a"].tolist() == [1, 2]


def test_rows_with_no_schema_may_change_kind(path):
    records = [{"a": ints(1)}, {"a": floats(1.0)}, {"a": strings(b"1")}] * 40
    model.assert_rows(tfr.read_examples(wire.save(path, records)), records)


def test_inference_gives_the_tightest_spec(path):
    shared = {"one": ints(1), "two": floats(1.0, 2.0), "text": strings(b"x")}
    wire.save(path, [shared | {"any": ints(1)}, shared | {"any": ints(1, 2), "last": floats(1.0)}])
    assert tfr.infer_schema(path) == {
        "one": tfr.Fixed("int64"),
        "two": tfr.Fixed("float32", (2,)),
        "text": tfr.Fixed("bytes"),
        "any": tfr.VarLen("int64"),
        "last": tfr.VarLen("float32"),
    }


def test_inference_spans_every_file(tmp_path):
    first, second = [{"a": ints(1), "b": None}] * 3, [{"a": ints(1, 2), "b": floats(1.0), "c": ints(3)}] * 3
    files = [wire.save(tmp_path / "a", first), wire.save(tmp_path / "b", second)]
    model.assert_columns(tfr.read(files), first + second, inferred=True)
    model.assert_columns(tfr.read(files, tfr.infer_schema(files)), first + second, inferred=True)


def test_batches_of_a_small_source_all_have_the_exact_types(path):
    records = [*wire.numbered(range(3000)), {"n": ints(1, 2), "late": floats(1.0)}]
    for batch in tfr.read_batches(wire.save(path, records), batch_size=500):
        assert {key: type(column) for key, column in batch.items()} == {"n": tfr.Ragged, "late": tfr.Ragged}


@pytest.mark.parametrize(
    ("change", "key"),
    [({"late": ints(7)}, "late"), ({"n": ints(1, 2)}, "n"), ({"n": None}, "n"), ({"n": floats(1.0)}, "n")],
)
def test_a_record_unlike_the_sample_is_kept_or_named_but_never_altered(path, change, key):
    usual = {"blob": strings(bytes(2000)), "n": ints(1)}
    path.write_bytes(
        wire.framed([wire.example(usual)]) * 40_000 + wire.framed([wire.example(usual | change)])
    )
    try:
        for batch in tfr.read_batches(path):
            last = batch
    except tfr.SchemaError as error:
        assert model.place(error) == (str(path), 40_000, key)
        assert any(fix in str(error) for fix in ("infer_schema", "VarLen", "default", "read_examples"))
    else:
        assert last[key].tolist()[-1] == (change[key] and change[key][1])


def test_absent_and_kindless_are_missing_but_an_empty_list_is_not(path):
    records = [{"a": floats(1.0)}, {"a": None}, {}, {"a": floats()}]
    wire.save(path, records)
    assert tfr.read(path)["a"].tolist() == [[1.0], None, None, []]
    model.assert_rows(tfr.read_examples(path), records)


def test_a_key_with_one_none_and_two_values_has_one_container_type(path):
    wire.save(path, [{"a": ints(1)}, {"a": ints()}, {"a": ints(1, 2)}])
    assert [type(row["a"]) for row in tfr.read_examples(path)] == [np.ndarray] * 3
    assert [type(batch["a"]) for batch in tfr.read_batches(path, batch_size=1)] == [tfr.Ragged] * 3


def test_a_source_of_no_records_gives_empty_columns_of_the_schemas_types(path):
    path.touch()
    schema = {"a": tfr.Fixed("int32", (2,)), "r": tfr.Raw("uint8", (4, 3)), "v": tfr.VarLen("bytes")}
    for columns in (tfr.read(path, schema), tfr.parse_examples([], schema)):
        assert (columns["a"].shape, columns["a"].dtype) == ((0, 2), "int32")
        assert (columns["r"].shape, columns["r"].dtype) == ((0, 4, 3), "uint8")
        assert columns["v"].tolist() == []


@pytest.mark.parametrize("container", [bytes, bytearray, memoryview])
def test_payloads_may_come_in_any_buffer_and_any_iterable(container):
    payloads = [wire.example(record) for record in wire.numbered(range(3))]
    assert tfr.parse_examples(map(container, payloads))["n"].tolist() == [0, 1, 2]
    assert tfr.parse_examples(np.array(payloads, object))["n"].tolist() == [0, 1, 2]
    assert tfr.decode_example(container(payloads[2]))["n"].tolist() == [2]


@pytest.mark.parametrize("name", ["megabytes uniform", "megabytes varying"])
@pytest.mark.parametrize("read", [tfr.read_examples, lambda path: tfr.read_batches(path, batch_size=100)])
def test_what_was_handed_out_is_not_overwritten_by_later_reads(path, name, read):
    def as_lists(item):
        return {k: model.exact(v.tolist() if hasattr(v, "tolist") else copy.copy(v)) for k, v in item.items()}

    held = [(item, as_lists(item)) for item in read(wire.save(path, workloads.examples(name)))]
    model.assert_same([as_lists(item) for item, _ in held], [snapshot for _, snapshot in held])


def test_arrays_can_be_changed_in_place_without_touching_others(path):
    wire.save(path, [{"x": floats(1.0, 2.0), "r": strings(b"\1\2")}] * 4)
    schema = {
        "x": tfr.Fixed("float32", (2,)),
        "r": tfr.Raw("uint8", (2,)),
        "d": tfr.Fixed("int64", (2,), [1, 2]),
    }
    items = [*tfr.read_batches(path, schema, batch_size=1), *tfr.read_examples(path, schema)]
    items += [tfr.decode_example(payload, schema) for payload in tfr.read_records(path)]
    for item in items:
        for array in item.values():
            assert array.ravel().tolist() == [1, 2]
            array *= 0


def test_no_call_loses_a_feature_list(path):
    pair = {"id": ints(9)}, {"s": [floats(1.0), floats(2.0), floats(3.0)]}
    payload = wire.sequence_example(*pair)
    path.write_bytes(wire.framed([payload]))
    for columns in (tfr.read(path), next(tfr.read_batches(path)), tfr.parse_examples([payload])):
        model.assert_sequence_columns(columns, [pair])
    model.assert_sequence_rows([*tfr.read_examples(path), tfr.decode_example(payload)], [pair] * 2)
    assert tfr.infer_schema(path)["s"] == tfr.Sequence(tfr.Fixed("float32"))


def test_a_feature_list_that_only_the_last_record_has_is_kept(path):
    pairs = [({"id": ints(1)}, {})] * 500 + [({"id": ints(1)}, {"s": [ints(1), ints(), None]})]
    path.write_bytes(wire.framed(wire.sequence_example(*pair) for pair in pairs))
    model.assert_sequence_columns(tfr.read(path), pairs)
    model.assert_sequence_rows(tfr.read_examples(path), pairs)


def test_a_name_shared_between_the_parts_of_different_files_keeps_both(tmp_path):
    pairs = [({"a": ints(1)}, {"s": [ints(4)]}), ({"b": ints(2)}, {"a": [floats(3.0)]})]
    for name, pair in zip("01", pairs):
        (tmp_path / name).write_bytes(wire.framed([wire.sequence_example(*pair)]))
    model.assert_sequence_columns(tfr.read(tmp_path), pairs)


def test_decode_sequence_example_gives_a_shared_name_in_both_parts():
    payload = wire.sequence_example({"a": ints(1)}, {"a": [ints(2, 3)]})
    context, lists = tfr.decode_sequence_example(payload)
    assert (context["a"].tolist(), lists["a"].tolist()) == ([1], [[2, 3]])
    assert set(tfr.decode_example(payload)) == {"a", "feature_lists/a"}
    assert tfr.encode_sequence_example(context, lists) == payload


def test_keys_that_already_have_the_list_prefix_are_written_back_unchanged(path):
    payload = wire.sequence_example({"feature_lists/a": ints(1)}, {"feature_lists/b": [ints(2)]})
    for data in (tfr.parse_examples([payload]), [tfr.decode_example(payload)]):
        tfr.write(path, data)
        assert list(tfr.read_records(path)) == [payload]
