"""The bridge gives the values that were written, as `tfrcodec.read` does, for every spec."""

import io

import numpy as np
import PIL.Image
import pytest
import tensorflow as tf

import tfrcodec as tfr
from tests import oracle
from tfrcodec.tf import dataset, feature_spec

RNG = np.random.default_rng(0)
INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def arrays(dtype, *shapes):
    return [RNG.integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype) for shape in shapes]


CASES = {
    **{f"fixed {name}": (tfr.Fixed(name, (2, 3)), arrays(name, *[(2, 3)] * 3)) for name in INTEGERS + FLOATS},
    **{
        f"{spec.__name__} {name}": (spec(name, (2, 3)), arrays(name, *[(2, 3)] * 3))
        for name in [*INTEGERS, *FLOATS, "complex64", "complex128"]
        for spec in (tfr.Raw, tfr.Tensor)
    },
    "scalar": (tfr.Fixed("int64"), [-1, 2**63 - 1, 0]),
    "no values": (tfr.Fixed("int64", (0,)), arrays("int64", 0, 0, 0)),
    "bytes": (tfr.Fixed("bytes"), [b"a", b"", b"b\0"]),
    "text": (tfr.Fixed("str", (2,)), [["é", ""], ["a", "b"], ["c", "d"]]),
    "boxes": (tfr.Fixed("float32", (None, 4)), arrays("float32", (2, 4), (0, 4), (1, 4))),
    "last axis varies": (tfr.Fixed("int16", (2, None)), arrays("int16", (2, 3), (2, 1), (2, 2))),
    "varlen": (tfr.VarLen("int32"), [[1, 2], [], [3]]),
    "varlen bytes": (tfr.VarLen("bytes"), [[b"a", b""], [], [b"\0"]]),
    "raw scalar": (tfr.Raw("uint64", ()), [2**64 - 1, 0, 5]),
    "raw rows": (tfr.Raw("int16", (None, 2)), arrays("int16", (2, 2), (0, 2), (3, 2))),
    "raw middle": (tfr.Raw("float64", (2, None, 3)), arrays("float64", (2, 1, 3), (2, 4, 3), (2, 2, 3))),
    "tensor scalar": (tfr.Tensor("float64", ()), [0.1, 1e300, 16777217.0]),
    "empty tensor": (tfr.Tensor("int32", (2, 0)), arrays("int32", *[(2, 0)] * 3)),
    "tensor rows": (tfr.Tensor("float64", (None, 2)), arrays("float64", (1, 2), (3, 2), (0, 2))),
    "tensor any": (tfr.Tensor("int8", (None, None)), arrays("int8", (1, 2), (3, 0), (2, 4))),
    "string tensor": (tfr.Tensor("bytes", (2,)), [[b"a", b""], [b"b", b"c"], [b"", b"d"]]),
    "image": (tfr.Image((4, 5, 3)), arrays("uint8", *[(4, 5, 3)] * 3)),
    "grey image": (tfr.Image((4, 5)), arrays("uint8", *[(4, 5)] * 3)),
    "any image": (tfr.Image((None, None, 3)), arrays("uint8", (4, 5, 3), (2, 3, 3), (1, 1, 3))),
}


def plain(value):
    """Nested lists, with text as bytes, which is how TensorFlow holds it, and a missing row as empty."""
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    if hasattr(value, "numpy"):
        return np.asarray(value).tolist()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return [] if value is None else value.encode() if isinstance(value, str) else value


def bridged(source, schema=None, batch_size=2, **options):
    batches = list(dataset(source, schema, batch_size=batch_size, **options))
    return {name: [row for batch in batches for row in plain(batch[name])] for name in batches[0]}


def assert_all_agree(path, schema, columns):
    tfr.write(path, [dict(zip(columns, row)) for row in zip(*columns.values())], schema)
    found, read = bridged(path, schema), tfr.read(path, schema)
    for name, values in columns.items():
        assert found[name] == plain(values) == plain(read[name]), name


def test_every_spec_gives_the_values_written(path):
    schema = {name: spec for name, (spec, _) in CASES.items()}
    assert_all_agree(path, schema, {name: values for name, (_, values) in CASES.items()})
    for name, found in dataset(path, schema, batch_size=2).element_spec.items():
        spec = schema[name]
        assert found.dtype.name == {"bytes": "string", "str": "string"}.get(spec.dtype, spec.dtype)
        if isinstance(spec, tfr.VarLen) or spec.varies:
            assert isinstance(found, tf.RaggedTensorSpec)
        else:
            assert found.shape.as_list() == [None, *spec.shape]


def test_every_spec_can_be_the_step_of_a_sequence(path):
    schema = {name: tfr.Sequence(spec) for name, (spec, _) in CASES.items()}
    # The last batch has no steps at all.
    assert_all_agree(path, schema, {name: [steps, steps[:1], []] for name, (_, steps) in CASES.items()})


def test_a_feature_whose_size_varies_may_be_missing(path):
    names = ["boxes", "varlen", "raw rows", "tensor rows", "tensor any", "any image"]
    columns = {name: [None, CASES[name][1][0], None] for name in names}
    assert_all_agree(path, {name: CASES[name][0] for name in names}, columns)


def test_defaults_are_broadcast_and_keep_their_precision(path):
    schema = {
        "data": tfr.Fixed("float32", (100,), default=0.0),
        "wide": tfr.Fixed("float64", (2,), default=0.1),
        "huge": tfr.Fixed("float64", default=1e300),
        "flag": tfr.Fixed("bool", default=True),
        "word": tfr.Fixed("str", (2,), default="é"),
        "steps": tfr.Sequence(tfr.Fixed("int8", (2,), default=-1)),
    }
    present = {"data": ("float32", [1.0] * 100), "wide": ("float32", [0.1, 2]), "flag": ("int64", [0])}
    steps = {"steps": [None, ("int64", [1, 2])]}
    oracle.write(path, [oracle.sequence_example(present, steps), oracle.sequence_example({"flag": None}, {})])

    found = bridged(path, schema)

    assert found == {
        "data": [[1.0] * 100, [0.0] * 100],
        "wide": [[float(np.float32(0.1)), 2.0], [0.1, 0.1]],
        "huge": [1e300, 1e300],
        "flag": [False, True],
        "word": [["é".encode()] * 2] * 2,
        "steps": [[[-1, -1], [1, 2]], []],
    }
    assert found == {name: plain(column) for name, column in tfr.read(path, schema).items()}


def test_with_no_schema_feature_lists_are_kept_even_under_a_name_of_the_context(path):
    steps = [("int64", [1]), ("int64", [2]), ("int64", [3])]
    oracle.write(path, [oracle.sequence_example({"a": ("bytes", [b"x"])}, {"a": steps, "b": steps[:1]})])
    assert bridged(path) == {"a": [b"x"], "feature_lists/a": [[1, 2, 3]], "b": [[1]]}


def test_with_no_schema_empty_lists_and_late_keys_are_kept(path):
    records = [{"labels": ("int64", [1, 2, 3])}, {"labels": ("int64", []), "late": ("float32", [0.5])}]
    oracle.write(path, map(oracle.example, records))
    assert bridged(path) == {"labels": [[1, 2, 3], []], "late": [[], [0.5]]}


def test_tensors_in_typed_fields_are_read(path):
    protos = [tf.make_tensor_proto(1.5, shape=[2]), tf.make_tensor_proto([2.0, 3.0])]
    oracle.write(path, [oracle.example({"t": ("bytes", [proto.SerializeToString()])}) for proto in protos])
    assert bridged(path, {"t": tfr.Tensor("float32", (2,))}) == {"t": [[1.5, 1.5], [2.0, 3.0]]}


def encoded(mode, image_format):
    buffer = io.BytesIO()
    image = PIL.Image.fromarray(RNG.integers(0, 256, (17, 23, 4), "uint8"))
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(buffer, image_format)
    return buffer.getvalue()


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,), (None,)])
def test_images_of_any_mode_have_the_pixels_that_read_gives(path, channels):
    files = [encoded(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    files += [encoded("L", "JPEG"), encoded("RGB", "JPEG")]
    oracle.write(path, [oracle.example({"i": ("bytes", [file])}) for file in files])
    schema = {"i": tfr.Image((None, None, *channels))}
    same = [
        ours == read for ours, read in zip(bridged(path, schema)["i"], tfr.read(path, schema)["i"].tolist())
    ]
    assert same == [True] * len(files)


def test_photos_are_resized_on_request(path, samples):
    photos = sorted((samples / "jpeg").glob("*/*.jp*g"))[:3]
    oracle.write(path, [oracle.example({"i": ("bytes", [photo.read_bytes()])}) for photo in photos])

    [batch] = dataset(path, {"i": tfr.Image()}, batch_size=3, resize=(32, 48))

    expected = [PIL.Image.open(photo).convert("RGB").resize((48, 32), PIL.Image.BILINEAR) for photo in photos]
    assert batch["i"].dtype == tf.uint8
    np.testing.assert_allclose(batch["i"].numpy().astype(int), np.array(expected), atol=1)


def test_every_ragged_spec_is_padded_as_to_padded_does_it(path):
    lists = {f"list of {name}": CASES[name] for name in ("fixed bool", "Raw uint64", "varlen", "any image")}
    cases = CASES | {
        name: (tfr.Sequence(spec), [steps, steps[:1], []]) for name, (spec, steps) in lists.items()
    }
    schema = {name: spec for name, (spec, _) in cases.items()}
    tfr.write(path, [{name: values[row] for name, (_, values) in cases.items()} for row in range(3)], schema)
    ragged = {
        name: column for name, column in tfr.read(path, schema).items() if isinstance(column, tfr.Ragged)
    }

    found = bridged(path, schema, batch_size=3, columns=ragged, pad=True)

    assert found == {name: plain(column.to_padded()) for name, column in ragged.items()}
    with pytest.raises(tfr.SchemaError, match="any image: pad_value=-1 does not fit in uint8"):
        bridged(path, schema, columns=["any image"], pad=True, pad_value=-1)


def test_padding_goes_to_the_longest_row_or_a_length_and_never_cuts(path):
    schema = {"a": tfr.VarLen("int64"), "b": tfr.VarLen("bytes"), "c": tfr.Fixed("int64", (2,))}
    tfr.write(path, [{"a": [1, 2], "b": [], "c": [1, 2]}, {"a": [3], "b": [b"x"], "c": [3, 4]}], schema)

    assert bridged(path, schema, pad=True) == {
        "a": [[1, 2], [3, 0]],
        "b": [[b""], [b"x"]],
        "c": [[1, 2], [3, 4]],
    }
    assert bridged(path, schema, pad={"a": 3, "c": 3}, pad_value=-1) == {
        "a": [[1, 2, -1], [3, -1, -1]],
        "b": [[], [b"x"]],
        "c": [[1, 2, -1], [3, 4, -1]],
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match="feature a: a row is longer than 1"):
        bridged(path, schema, pad={"a": 1})


@pytest.mark.parametrize(
    ("spec", "stored"),
    [
        (tfr.Fixed("int64", (2,)), ("int64", [1])),
        (tfr.Fixed("uint8"), ("int64", [256])),
        (tfr.Fixed("uint64"), ("int64", [-1])),
        (tfr.Fixed("bool"), ("int64", [2])),
        (tfr.VarLen("float16"), ("float32", [1e10])),
        (tfr.Fixed("int64", (None, 2)), ("int64", [1, 2, 3])),
        (tfr.Raw("int16", (2,)), ("bytes", [bytes(8)])),
        (tfr.Raw("int16", (None,)), ("bytes", [bytes(3)])),
        (tfr.Raw("uint8", (None,)), ("bytes", [b"a", b"b"])),
        (tfr.Tensor("int32", (2, 3)), ("bytes", [tf.io.serialize_tensor(tf.zeros((3, 2), "int32")).numpy()])),
        (tfr.Image((23, 17, 3)), ("bytes", [encoded("RGB", "PNG")])),
        (tfr.Image(), ("bytes", [b"no image"])),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else repr(value),
)
def test_a_misfit_is_an_error_that_names_the_feature(path, spec, stored):
    oracle.write(path, [oracle.example({"culprit": stored})] * 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="culprit"):
        bridged(path, {"culprit": spec})


def test_feature_spec_serves_a_pipeline_of_your_own():
    schema = {
        "data": tfr.Fixed("float32", (100,), default=0.0),
        "ids": tfr.VarLen("int8"),
        "raw": tfr.Raw("uint8"),
    }
    payload = oracle.example({"ids": ("int64", [4, 5]), "raw": ("bytes", [b"\7"])})
    parsed = tf.io.parse_example([payload], feature_spec(schema))
    assert {name: plain(value) for name, value in parsed.items()} == {
        "data": [[0.0] * 100],
        "ids": [[4, 5]],
        "raw": [b"\7"],
    }


def test_feature_spec_gives_both_parts_of_a_sequence_example():
    schema = {"n": tfr.Fixed("int64"), "steps": tfr.Sequence(tfr.Fixed("float32", (2,)))}
    payload = oracle.sequence_example({"n": ("int64", [7])}, {"steps": [("float32", [1, 2])]})
    context, lists, _ = tf.io.parse_sequence_example([payload], *feature_spec(schema))
    assert (plain(context["n"]), plain(lists["steps"])) == ([7], [[[1, 2]]])
