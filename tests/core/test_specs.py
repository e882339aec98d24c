"""Each spec stores what it promises, and reads it back by every route."""

import io
import json

import numpy as np
import PIL.Image
import pytest

import tfrcodec as tfr
from tests.core import model, wire
from tests.core.wire import floats, ints, strings

GRID = np.arange(24).reshape(4, 2, 3)
STORED = {
    "int scalar": (tfr.Fixed("int64"), [1, -2], [ints(1), ints(-2)]),
    "one-element shape": (tfr.Fixed("int64", (1,)), [[1], [2]], [ints(1), ints(2)]),
    "bool": (tfr.Fixed("bool"), [True, False], [ints(1), ints(0)]),
    "int8": (tfr.Fixed(np.int8, (2,)), [[-128, 127]], [ints(-128, 127)]),
    "uint32": (tfr.Fixed(np.dtype("uint32")), [2**32 - 1], [ints(2**32 - 1)]),
    "matrix": (tfr.Fixed("uint8", (2, 3)), GRID.tolist(), [ints(*m.ravel().tolist()) for m in GRID]),
    "float16": (tfr.Fixed("float16"), [1.5], [floats(1.5)]),
    "float64": (tfr.Fixed("float64"), [1.5], [floats(1.5)]),
    "bytes": (tfr.Fixed("bytes"), [b"a", b"", b"b\0"], [strings(b"a"), strings(b""), strings(b"b\0")]),
    "str": (tfr.Fixed("str"), ["é", "a\0"], [strings(b"\xc3\xa9"), strings(b"a\0")]),
    "str pairs": (tfr.Fixed("str", (2,)), [["a", ""]], [strings(b"a", b"")]),
    "bytes matrix": (tfr.Fixed("bytes", (2, 1)), [[[b"a"], [b"b"]]], [strings(b"a", b"b")]),
    "boxes": (tfr.Fixed("int64", (None, 2)), [[[1, 2], [3, 4]], [[5, 6]]], [ints(1, 2, 3, 4), ints(5, 6)]),
    "varlen": (tfr.VarLen("int16"), [[1, 2], [], [3]], [ints(1, 2), ints(), ints(3)]),
    "varlen str": (tfr.VarLen("str"), [["a", "b"], []], [strings(b"a", b"b"), strings()]),
    "raw": (tfr.Raw("int16", (2,)), [[1, -2]], [strings(b"\1\0\xfe\xff")]),
    "raw scalar": (tfr.Raw("uint64", ()), [2**64 - 1, 0], [strings(b"\xff" * 8), strings(bytes(8))]),
    "raw rows": (
        tfr.Raw("uint8", (None, 2)),
        [[[1, 2]], [[3, 4], [5, 6]]],
        [strings(b"\1\2"), strings(b"\3\4\5\6")],
    ),
}


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def encoded(image, image_format):
    buffer = io.BytesIO()
    PIL.Image.fromarray(image).save(buffer, image_format)
    return buffer.getvalue()


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype="uint8")


@pytest.mark.parametrize("copies", [1, 150])
@pytest.mark.parametrize("name", STORED)
def test_values_are_stored_as_the_spec_says_and_read_back(path, name, copies):
    spec, values, stored = STORED[name]
    schema, values = {"a": spec}, values * copies
    payloads = [wire.example({"a": feature}) for feature in stored] * copies
    column = tfr.parse_examples(payloads, schema)["a"]
    assert column.tolist() == values
    for data in ([{"a": value} for value in values], {"a": values}, {"a": column}):
        tfr.write(path, data, schema)
        assert list(tfr.read_records(path)) == payloads
    assert [plain(row["a"]) for row in tfr.read_examples(path, schema)] == values
    assert [
        v for batch in tfr.read_batches(path, schema, batch_size=7) for v in batch["a"].tolist()
    ] == values
    assert tfr.encode_example({"a": values[0]}, schema) == payloads[0]
    assert plain(tfr.decode_example(payloads[0], schema)["a"]) == values[0]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64", "float16", "float64"])
@pytest.mark.parametrize("spec", [tfr.Fixed, tfr.Raw, tfr.Tensor])
def test_the_dtype_and_shape_come_back(path, spec, dtype):
    values = GRID.astype(dtype)
    columns = {"matrix": values, "scalar": values[:, 0, 1]}
    schema = {"matrix": spec(dtype, (2, 3)), "scalar": spec(dtype, ())}
    tfr.write(path, columns, schema)
    row = next(tfr.read_examples(path, schema))
    for key, column in tfr.read(path, schema).items():
        np.testing.assert_array_equal(column, columns[key], strict=True)
        np.testing.assert_array_equal(row[key], columns[key][0], strict=True)


def test_a_fixed_scalar_in_a_row_is_a_numpy_scalar(path):
    schema = {"n": tfr.Fixed("int32")}
    [row] = tfr.read_examples(wire.save(path, wire.numbered([3])), schema)
    assert type(row["n"]) is type(tfr.decode_example(next(tfr.read_records(path)), schema)["n"]) is np.int32


def test_raw_is_little_endian_and_row_major_whatever_the_array(path):
    expected = [wire.example({"r": strings(matrix.astype("<i4").tobytes())}) for matrix in GRID]
    for dtype in ("int32", ">i4"):
        tfr.write(path, {"r": np.asfortranarray(GRID.astype(">i4"))}, {"r": tfr.Raw(dtype, (2, 3))})
        assert list(tfr.read_records(path)) == expected


@pytest.mark.parametrize("shape", [(None, 2), (None, None)])
def test_a_tensor_keeps_a_shape_that_varies(path, shape):
    values = [np.full((rows, 2 if shape[1] else rows + 1), 0.1) for rows in (1, 3, 2)]
    schema = {"t": tfr.Tensor("float64", shape)}
    tfr.write(path, [{"t": value} for value in values], schema)
    column = tfr.read(path, schema)["t"]
    for index, row in enumerate(tfr.read_examples(path, schema)):
        np.testing.assert_array_equal(row["t"], values[index], strict=True)
        assert column[index].tolist() == values[index].tolist()


@pytest.mark.parametrize(
    ("spec", "present", "default"),
    [
        (tfr.Fixed("float32", (100,), default=0.0), floats(*[1.0] * 100), [0.0] * 100),
        (tfr.Fixed("int64", (2, 2), default=[[1, 2], [3, 4]]), ints(0, 0, 0, 0), [[1, 2], [3, 4]]),
        (tfr.Fixed("int64", default=0), ints(5), 0),
        (tfr.Fixed("bytes", default=b""), strings(b"x"), b""),
        (tfr.Fixed("bytes", (2,), default=b"?\0"), strings(b"x", b"y"), [b"?\0"] * 2),
        (tfr.Fixed("str", default="é"), strings(b"x"), "é"),
    ],
)
def test_a_default_fills_absent_and_kindless_features(path, spec, present, default):
    wire.save(path, [{"a": present}, {}, {"a": None}, {"a": present}])
    values = tfr.read(path, {"a": spec})["a"].tolist()
    assert values[1] == values[2] == default != values[0] == values[3]
    assert [plain(row["a"]) for row in tfr.read_examples(path, {"a": spec})] == values
    assert plain(tfr.decode_example(b"", {"a": spec})["a"]) == default


def test_a_default_is_not_written_in_place_of_a_missing_value():
    assert tfr.encode_example({"a": None}, {"a": tfr.Fixed("int64", default=3)}) == b"\n\0"


@pytest.mark.parametrize("shape", [(5, 4, 3), (5, 4, 4), (5, 4)])
def test_image_arrays_are_stored_without_loss(path, shape):
    images, schema = pixels(3, *shape), {"i": tfr.Image(shape)}
    tfr.write(path, {"i": images}, schema)
    np.testing.assert_array_equal(
        [PIL.Image.open(io.BytesIO(b)) for b in tfr.read(path)["i"].tolist()], images
    )
    np.testing.assert_array_equal(tfr.read(path, schema)["i"], images, strict=True)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
def test_encoded_images_are_stored_untouched_and_read_as_pixels(path, image_format):
    stored, schema = encoded(pixels(8, 6, 3), image_format), {"i": tfr.Image((8, 6, 3))}
    tfr.write(path, [{"i": stored}], schema)
    assert tfr.read(path)["i"][0] == stored
    expected = np.asarray(PIL.Image.open(io.BytesIO(stored)))
    np.testing.assert_array_equal(tfr.read(path, schema)["i"][0], expected, strict=True)


def test_images_may_vary_in_size(path):
    images, schema = [pixels(2, 5, 3), pixels(4, 3, 3)], {"i": tfr.Image((None, None, 3))}
    wire.save(path, [{"i": strings(encoded(image, "PNG"))} for image in images])
    column = tfr.read(path, schema)["i"]
    for index, row in enumerate(tfr.read_examples(path, schema)):
        np.testing.assert_array_equal(row["i"], images[index], strict=True)
        assert column[index].tolist() == images[index].tolist()


@pytest.mark.parametrize("stored", [b"not an image", encoded(pixels(3, 2, 3), "PNG")], ids=["text", "size"])
def test_a_value_that_is_not_the_declared_image_is_named(path, stored):
    wire.save(path, [{"i": strings(encoded(pixels(2, 3, 3), "PNG"))}, {"i": strings(stored)}])
    with pytest.raises(tfr.TFRecordError) as caught:
        tfr.read(path, {"i": tfr.Image((2, 3, 3))})
    assert model.place(caught.value) == (str(path), 1, "i")


@pytest.mark.parametrize("name", STORED)
def test_any_spec_can_be_the_step_of_a_sequence(path, name):
    spec, values, stored = STORED[name]
    schema = {"n": tfr.Fixed("int64"), "s": tfr.Sequence(spec)}
    rows = [{"n": 1, "s": values * repeats} for repeats in (2, 0, 1)]
    expected = [wire.sequence_example({"n": ints(1)}, {"s": stored * repeats}) for repeats in (2, 0, 1)]
    tfr.write(path, rows, schema)
    assert list(tfr.read_records(path)) == expected
    columns = tfr.read(path, schema)
    assert columns["s"].is_sequence
    assert columns["s"].tolist() == [row["s"] for row in rows]
    assert [plain(row["s"]) for row in tfr.read_examples(path, schema)] == [row["s"] for row in rows]
    tfr.write(path, columns, schema)
    assert list(tfr.read_records(path)) == expected


@pytest.mark.parametrize(
    "build",
    [
        lambda: tfr.Fixed("int65"),
        lambda: tfr.Fixed("complex64"),
        lambda: tfr.Fixed("datetime64[s]"),
        lambda: tfr.Fixed("int64", (-2,)),
        lambda: tfr.Fixed("int64", (1.5,)),
        lambda: tfr.Fixed("int64", (None, None)),
        lambda: tfr.Fixed("int64", (3,), default=[1, 2]),
        lambda: tfr.Fixed("int64", default=0.5),
        lambda: tfr.Fixed("uint8", default=-1),
        lambda: tfr.Fixed("int64", default="1"),
        lambda: tfr.VarLen(object),
        lambda: tfr.Raw("str", ()),
        lambda: tfr.Raw("uint8", (None, None)),
        lambda: tfr.Image((2, 2, 7)),
        lambda: tfr.Sequence("int64"),
        lambda: tfr.Sequence(tfr.Sequence(tfr.VarLen("int64"))),
        lambda: tfr.parse_examples([], {"a": 3}),
    ],
)
def test_a_spec_that_cannot_work_is_refused_when_made(build):
    with pytest.raises((ValueError, TypeError)):
        build()


def test_a_schema_file_keeps_every_spec(path):
    schema = {name: spec for name, (spec, _, _) in STORED.items()} | {
        "": tfr.Tensor("float64", (None, 3)),
        "日本": tfr.Image((None, None, 3)),
        "steps": tfr.Sequence(tfr.Raw("uint8", (2,))),
        "version": tfr.Fixed("int64", (2,), default=[-(2**63), 2**63 - 1]),
    }
    tfr.save_schema(schema, path)
    assert isinstance(json.loads(path.read_bytes())["version"], int)
    assert list(tfr.load_schema(path).items()) == list(schema.items())


@pytest.mark.parametrize(
    ("dtype", "default"),
    [("bytes", b"\xff\0"), ("str", "é"), ("bool", False), ("float32", np.nan), ("float32", -np.inf)],
)
def test_a_schema_file_keeps_defaults_and_is_strict_json(path, dtype, default):
    tfr.save_schema({"a": tfr.Fixed(dtype, default=default)}, path)
    json.loads(path.read_bytes(), parse_constant=pytest.fail)
    column = tfr.parse_examples([b""], tfr.load_schema(path))["a"]
    assert model.exact(column.tolist()) == model.exact([default])


def test_a_schema_file_of_a_later_version_is_refused(path):
    tfr.save_schema({"a": tfr.Fixed("int64")}, path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"version": 999}))
    with pytest.raises(tfr.TFRecordError, match="version"):
        tfr.load_schema(path)


@pytest.mark.parametrize("content", [b"", b"not json", b"[]", b"{}", b'{"version": 1}', b"\xff\0\x80"])
def test_a_file_that_is_no_schema_is_named(path, content):
    path.write_bytes(content)
    with pytest.raises(tfr.TFRecordError, match=path.name):
        tfr.load_schema(path)
