"""Real Spark, in one JVM."""

import datetime

import pytest

import tfrcodec as tfr
import tfrcodec.spark
from tests import oracle

# PySpark 4.3 says so on import, whatever is used of it.
pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def spark(start_spark):
    with start_spark("local[2,2]") as session:  # two cores, two attempts at each task
        yield session


def load(spark, path, schema=None, **options):
    return spark.read.load(path if isinstance(path, list) else str(path), "tfrcodec", schema, **options)


def save(frame, path, mode="append", **options):
    frame.write.save(str(path), "tfrcodec", mode, **options)


def numbered(*ids):
    return [oracle.example({"id": ("int64", [number])}) for number in ids]


def stored_ids(folder):
    """What TensorFlow finds."""
    payloads = (payload for part in folder.glob("part-*") for payload in oracle.read(part))
    return sorted(oracle.parse(payload)["id"][1][0] for payload in payloads)


def test_a_large_file_splits_and_records_inside_payloads_stay_there(spark, tmp_path, path):
    inner = oracle.write(tmp_path / "inner", numbered(*range(-200, 0)))
    records = [{"id": ("int64", [index]), "blob": ("bytes", [inner])} for index in range(7)]
    size = len(oracle.write(path, map(oracle.example, records)))

    frame = load(spark, path, splitSize=size // 5 + 1).selectExpr("*", "spark_partition_id() as task")
    rows = frame.collect()

    assert [(row.id, row.blob) for row in rows] == [(index, inner) for index in range(7)]
    assert {row.task for row in rows} == set(range(5))


def test_damage_at_a_split_fails_the_job(spark, path):
    content = bytearray(oracle.write(path, numbered(*range(100))))
    middle = len(content) // 2  # the header of record 50
    content[middle] ^= 1
    path.write_bytes(content)

    with pytest.raises(Exception, match=f"CorruptRecordError.*byte {middle}"):
        load(spark, path, "id long", splitSize=middle).count()


def test_several_paths_and_partition_folders(spark, tmp_path):
    for name, ids in {"a/day=1": [1], "a/day=2": [], "b": [2, 3]}.items():
        (tmp_path / name).mkdir(parents=True)
        oracle.write(tmp_path / name / "part-0.tfrecord.gz", numbered(*ids), "gzip")

    rows = load(spark, [str(tmp_path / "a"), str(tmp_path / "b")]).collect()

    assert [tuple(row) for row in rows] == [(1, 1), (2, None), (3, None)]


def test_sparks_types_are_written_as_tensorflow_would_and_come_back(spark, tmp_path, path):
    frame = spark.sql(
        """select * from values
        (1, true, 0.5d, 'é', x'ff00', date'1970-01-03', timestamp'1970-01-01 00:00:01',
         array(1.5f, 2f), array(array('a'), array())),
        (null, null, null, null, null, null, null, array(), null)
        as t(i, b, d, s, x, day, time, floats, steps)"""
    ).coalesce(1)
    context = {
        **{key: ("int64", [value]) for key, value in {"i": 1, "b": 1, "day": 2, "time": 10**6}.items()},
        "d": ("float32", [0.5]),
        "floats": ("float32", [1.5, 2]),
        "s": ("bytes", ["é".encode()]),
        "x": ("bytes", [b"\xff\0"]),
    }
    expected = [
        oracle.sequence_example(context, {"steps": [("bytes", [b"a"]), ("bytes", [])]}),
        oracle.example({"floats": ("float32", [])}),
    ]

    save(frame, tmp_path / "out", compression="gzip")

    (part,) = (tmp_path / "out").glob("part-*.tfrecord.gz")
    assert part.read_bytes() == oracle.write(path, expected, "gzip")
    rows = load(spark, tmp_path / "out", frame.schema).collect()
    assert rows == frame.collect()
    assert rows[0].day == datetime.date(1970, 1, 3)


def test_the_four_save_modes(spark, tmp_path):
    out = tmp_path / "out"

    tfrcodec.spark.save(spark.range(0, 2), out)
    with pytest.raises(FileExistsError, match="overwrite"):
        tfrcodec.spark.save(spark.range(5, 6), out)
    tfrcodec.spark.save(spark.range(5, 6), out, "ignore")
    save(spark.range(2, 3), out, "append")
    assert stored_ids(out) == [0, 1, 2]

    save(load(spark, out).selectExpr("id + 10 as id"), out, "overwrite")  # over its own input
    assert stored_ids(out) == [10, 11, 12]

    save(spark.range(0), out, "overwrite")
    assert tfr.count(out) == load(spark, out, "id long").count() == 0


def test_save_writes_to_the_folder_that_it_checked_after_a_change_of_directory(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tfrcodec.spark.save(spark.range(3), "out")
    assert stored_ids(tmp_path / "out") == [0, 1, 2]


def test_a_folder_is_a_view_in_sql(spark, tmp_path):
    oracle.write(tmp_path / "part-0.tfrecord", numbered(7, 8))
    spark.sql(f"create temporary view ids using tfrcodec options (path '{tmp_path}')")
    assert spark.sql("select sum(id) from ids").first()[0] == 15


def test_a_retried_task_writes_its_rows_once(spark, tmp_path):
    def fail_once(batches):
        from pyspark import TaskContext

        for index, batch in enumerate(batches):
            if index == 2 and TaskContext.get().attemptNumber() == 0:
                (tmp_path / "failed").touch()
                raise RuntimeError("lost an executor")
            yield batch

    save(spark.range(0, 30_000, 1, 1).mapInArrow(fail_once, "id long"), tmp_path / "out")

    assert (tmp_path / "failed").exists()
    assert stored_ids(tmp_path / "out") == list(range(30_000))
    assert sorted(entry.name[:10] for entry in (tmp_path / "out").iterdir()) == ["_SUCCESS", "part-00000"]


def test_a_failed_overwrite_keeps_the_old_data(spark, tmp_path):
    old = oracle.write(tmp_path / "part-old.tfrecord", numbered(7))
    frame = spark.range(0, 30_000, 1, 1).selectExpr("if(id = 25000, raise_error('bad row'), id) as id")

    with pytest.raises(Exception, match="bad row"):
        save(frame, tmp_path, "overwrite")

    assert [part.read_bytes() for part in tmp_path.glob("part-*")] == [old]
    assert tfr.read(tmp_path)["id"].tolist() == [7]
    assert [entry.name for entry in tmp_path.iterdir()] == ["part-old.tfrecord"]
