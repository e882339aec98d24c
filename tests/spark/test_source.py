"""Schemas, types and options, with this module calling the data source as Spark would. No JVM."""

import datetime
import json
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyspark import cloudpickle
from pyspark.sql import types as t
from pyspark.sql.datasource import CaseInsensitiveDict
from pyspark.sql.worker.plan_data_source_read import records_to_arrow_batches

import tfrcodec as tfr
from tests import oracle
from tfrcodec.spark import inference
from tfrcodec.spark.batches import to_blocks
from tfrcodec.spark.options import Options
from tfrcodec.spark.source import TFRecordSource


def sent(value):
    return pickle.loads(cloudpickle.dumps(value))


def load(path, schema=None, **options):
    """Return the schema and the rows, once Spark's own worker code has accepted the batches."""
    source = TFRecordSource(CaseInsensitiveDict(path=str(path), **options))
    schema = source.schema() if schema is None else schema
    reader, rows = sent(source).reader(schema=schema), []
    for partition in reader.partitions():
        for batch in records_to_arrow_batches(sent(reader).read(sent(partition)), 1, schema, source):
            batch.validate(full=True)
            rows += batch.to_pylist()
    return schema.simpleString(), rows


def struct(**fields):
    return t.StructType([t.StructField(name, kind) for name, kind in fields.items()])


def write_examples(path, *records, compression=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    oracle.write(path, map(oracle.example, records), compression)


def ints(*values):
    return ("int64", list(values))


def encoded(table, **options):
    blocks = to_blocks(table.to_batches(), Options.parse({"path": "out", **options}), "out, partition 3")
    return [payload for block in blocks for payload in block.payloads()]


def test_single_values_are_scalars_and_absent_ones_are_null(path):
    write_examples(
        path,
        {"id": ints(1), "maybe": ("bytes", [b"\xff\0"]), "pair": ("float32", [1.5, 2]), "some": ints(7)},
        {"id": ints(2), "maybe": None, "pair": ("float32", [3, 4]), "some": ints()},
        {"id": ints(3)},
    )

    assert load(path) == (
        "struct<id:bigint,maybe:binary,pair:array<float>,some:array<bigint>>",
        [
            {"id": 1, "maybe": b"\xff\0", "pair": [1.5, 2], "some": [7]},
            {"id": 2, "maybe": None, "pair": [3, 4], "some": []},
            {"id": 3, "maybe": None, "pair": None, "some": None},
        ],
    )


def test_feature_lists_are_arrays_of_arrays_and_write_back_the_same(path):
    payloads = [
        oracle.sequence_example({"a": ints(1)}, {"a": [ints(2), ints(3)], "s": [ints(4, 5), ints(), None]}),
        oracle.sequence_example({"a": ints(6)}, {"a": []}),
    ]
    oracle.write(path, payloads)

    schema, rows = load(path)

    assert schema == "struct<a:bigint,feature_lists/a:array<array<bigint>>,s:array<array<bigint>>>"
    assert rows == [
        {"a": 1, "feature_lists/a": [[2], [3]], "s": [[4, 5], [], None]},
        {"a": 6, "feature_lists/a": [], "s": None},
    ]
    assert encoded(pa.Table.from_pylist(rows)) == payloads


@pytest.mark.parametrize(
    ("kind", "feature", "value"),
    [
        (t.BooleanType(), ints(1), True),
        (t.ByteType(), ints(-128), -128),
        (t.ShortType(), ints(300), 300),
        (t.IntegerType(), ints(70_000), 70_000),
        (t.DoubleType(), ("float32", [0.5]), 0.5),
        (t.StringType(), ("bytes", ["é".encode()]), "é"),
        (t.DateType(), ints(366), datetime.date(1971, 1, 2)),
        (t.TimestampNTZType(), ints(10**6), datetime.datetime(1970, 1, 1, 0, 0, 1)),
        (t.TimestampType(), ints(5), datetime.datetime(1970, 1, 1, 0, 0, 0, 5, datetime.UTC)),
    ],
)
def test_a_given_schema_selects_and_converts(path, kind, feature, value):
    write_examples(path, {"one": feature, "many": feature, "other": ints(1)}, {})
    schema = struct(one=kind, many=t.ArrayType(kind, containsNull=False), absent=kind)

    assert load(path, schema)[1] == [
        {"one": value, "many": [value], "absent": None},
        {"one": None, "many": None, "absent": None},
    ]


@pytest.mark.parametrize(
    ("field", "second", "message"),
    [
        (t.StructField("a", t.LongType()), {"a": ints(1, 2)}, "expected one value, found 2"),
        (t.StructField("a", t.LongType()), {"a": ints()}, "expected one value, found 0"),
        (t.StructField("a", t.LongType(), nullable=False), {}, "NOT NULL"),
        (t.StructField("a", t.IntegerType()), {"a": ints(2**31)}, "does not fit in int32"),
        (t.StructField("a", t.LongType()), {"a": ("float32", [1])}, "found a list of float32"),
    ],
)
def test_a_record_that_does_not_fit_is_named(path, field, second, message):
    write_examples(path, {"a": ints(1)}, second)

    with pytest.raises(tfr.SchemaError, match=message) as caught:
        load(path, t.StructType([field]))
    assert (caught.value.path, caught.value.record, caught.value.feature) == (str(path), 1, "a")


def test_a_step_with_no_list_needs_an_array_that_may_hold_nulls(path):
    oracle.write(path, [oracle.sequence_example({}, {"s": steps}) for steps in ([ints(1)], [ints(2), None])])

    with pytest.raises(tfr.SchemaError, match=r"record 1.*no nulls"):
        load(path, struct(s=t.ArrayType(t.ArrayType(t.LongType()), containsNull=False)))


def test_a_key_in_the_other_part_of_the_record_is_not_read_as_null(path):
    oracle.write(path, [oracle.sequence_example({"plain": ints(1)}, {"steps": [ints(2)]})])

    with pytest.raises(tfr.SchemaError, match="is a feature list"):
        load(path, struct(steps=t.ArrayType(t.LongType())))
    with pytest.raises(tfr.SchemaError, match="is a plain feature"):
        load(path, struct(plain=t.ArrayType(t.ArrayType(t.LongType()))))


@pytest.mark.parametrize(
    "kind", [t.DecimalType(), struct(x=t.LongType()), t.MapType(t.LongType(), t.LongType())]
)
def test_a_type_with_no_stored_form_is_refused(path, kind):
    write_examples(path, {"a": ints(1)})

    with pytest.raises(tfr.SchemaError, match="'a': it cannot be read as"):
        load(path, struct(a=kind))


def test_a_key_that_the_sample_missed_is_an_error_with_a_fix_that_works(tmp_path, monkeypatch):
    monkeypatch.setattr(inference, "_SAMPLE_BYTES", 1)
    monkeypatch.setattr(inference, "_SAMPLE_FILES", 1)
    write_examples(tmp_path / "1", {"a": ints(1)})
    write_examples(tmp_path / "2", {"a": ints(2), "late": ints(3)})

    with pytest.raises(tfr.SchemaError, match=r"'late'.*inferFrom=all"):
        load(tmp_path)
    assert load(tmp_path, inferFrom="all")[1] == [{"a": 1, "late": None}, {"a": 2, "late": 3}]


def test_columns_chooses_features(path):
    write_examples(path, {"a": ints(1), "b": ints(2), "mixed": ints(3)}, {"mixed": ("bytes", [b"x"])})

    assert load(path, columns="b, a") == (
        "struct<b:bigint,a:bigint>",
        [{"b": 2, "a": 1}, {"b": None, "a": None}],
    )
    with pytest.raises(tfr.SchemaError, match="Did you mean 'mixed'"):
        load(path, columns="mixd")


def test_no_records_need_a_schema(path):
    write_examples(path)

    with pytest.raises(tfr.SchemaError, match="no record to infer"):
        load(path)
    assert load(path, struct(a=t.LongType()))[1] == []


def test_a_schema_file_gives_shapes_in_both_directions(tmp_path, path):
    pixels, time = np.array([[1, 2], [3, 255]], np.uint8), np.float64(1_700_000_000.25)
    write_examples(path, {"image": ("bytes", [pixels.tobytes()]), "time": ("bytes", [time.tobytes()])})
    schema_file = str(tmp_path / "schema.json")
    tfr.save_schema({"image": tfr.Raw("uint8", (2, 2)), "time": tfr.Raw("float64")}, schema_file)

    schema, rows = load(path, schemaFile=schema_file)

    assert schema == "struct<image:array<array<smallint>>,time:double>"
    assert rows == [{"image": pixels.tolist(), "time": time}]
    assert encoded(pa.Table.from_pylist(rows), schemaFile=schema_file) == oracle.read(path)


def test_byte_array_passes_payloads_through(path):
    oracle.write(path, [b"not an Example", b""])

    assert load(path, recordType="ByteArray")[1] == [{"byteArray": b"not an Example"}, {"byteArray": b""}]
    assert encoded(pa.table({"any": [b"\xff", b""]}), recordType="ByteArray") == [b"\xff", b""]


def test_the_connectors_folder_is_read_as_it_is(tmp_path):
    write_examples(tmp_path / "part-00000-3f9a-c000.tfrecord")
    write_examples(tmp_path / "part-00001-3f9a-c000.tfrecord.gz", {"a": ints(1)}, compression="gzip")
    write_examples(tmp_path / "part-00002-3f9a-c000.tfrecord.deflate", {"a": ints(2)}, compression="zlib")
    write_examples(tmp_path / "_temporary" / "0" / "part-00003.tfrecord", {"a": ints(99)})
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-00001-3f9a-c000.tfrecord.gz.crc").write_bytes(b"crc\0\0\0\2\0")

    assert load(f"file:{tmp_path}", recordType="Example")[1] == [{"a": 1}, {"a": 2}]


def test_partition_folders_become_columns(tmp_path):
    folders = ["year=2023/zip=007", "year=2024/zip=a%2Fb", "year=__HIVE_DEFAULT_PARTITION__/zip=1"]
    for index, folder in enumerate(folders):
        write_examples(tmp_path / folder / "part-0.tfrecord", {"a": ints(index)})
    (tmp_path / "year=2025").mkdir()

    assert load(tmp_path) == (
        "struct<a:bigint,year:bigint,zip:string>",
        [
            {"a": 0, "year": 2023, "zip": "007"},
            {"a": 1, "year": 2024, "zip": "a/b"},
            {"a": 2, "year": None, "zip": "1"},
        ],
    )
    assert load(tmp_path, struct(year=t.StringType()))[1] == [
        {"year": "2023"},
        {"year": "2024"},
        {"year": None},
    ]
    assert load(tmp_path, columns="zip")[1] == [{"zip": "007"}, {"zip": "a/b"}, {"zip": "1"}]
    with pytest.raises(tfr.SchemaError, match="value 'a/b'"):
        load(tmp_path, struct(zip=t.LongType()))


def test_on_corrupt_skip_reads_past_damage_and_warns(path):
    write_examples(path, *({"a": ints(index)} for index in range(100)))
    content = bytearray(path.read_bytes())
    content[50 * 30] ^= 1
    path.write_bytes(content)

    with pytest.warns(tfr.DataLossWarning):
        rows = load(path, onCorrupt="skip", splitSize="100")[1]
    assert [row["a"] for row in rows] == [index for index in range(100) if index != 50]


def test_a_task_does_not_carry_the_whole_plan(tmp_path):
    for index in range(200):
        write_examples(tmp_path / f"unique-{index}", {"a": ints(index)})
    source = TFRecordSource({"path": str(tmp_path)})
    reader = source.reader(source.schema())

    assert b"unique-" not in cloudpickle.dumps((source, reader))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([0.5, 1_700_000_001.0], "record 1.*would change"),
        ([Decimal("1.5")], "no exact"),
        ([[1, None]], "null"),
    ],
)
def test_a_value_that_would_change_is_refused_on_writing(column, message):
    with pytest.raises(tfr.SchemaError, match=f"out, partition 3.*{message}"):
        encoded(pa.table({"a": column}))


def test_an_example_refuses_feature_lists():
    with pytest.raises(tfr.SchemaError, match="arrays of arrays"):
        encoded(pa.table({"a": [[[1]]]}), recordType="Example")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pathGlobFilter": "*"}, "no option"),
        ({"compression": "snappy"}, "none, gzip, zlib"),
        ({"splitSize": "0"}, "such as 128m"),
        ({"wholeFiles": "yes"}, "false, true"),
        ({"storageOptions": "{'secret': 'hunter2'}"}, "JSON object"),
        ({"path": None}, "no path"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        Options.parse({"path": "data", **options})
    assert "hunter2" not in str(caught.value)


def test_sizes_are_read_as_spark_reads_them_and_secrets_are_not_shown():
    options = Options.parse(
        {
            "paths": '["ftp://me:hunter2@host/a"]',
            "SPLITSIZE": "64MB",
            "storageOptions": json.dumps({"key": "hunter2"}),
        }
    )

    assert options.split_size == 64 * 2**20
    assert "hunter2" not in repr(options)
