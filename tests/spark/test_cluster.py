"""Real Spark, with executors in processes of their own."""

from pathlib import Path

import pyspark
import pytest

from tests import oracle


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_two_executors_read_splits_and_write_parts(start_spark, tmp_path, path, monkeypatch):
    # Workers keep their logs under SPARK_HOME, which must not be the installed package.
    home = tmp_path / "home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    monkeypatch.setenv("SPARK_HOME", str(home))
    payloads = [
        oracle.example({"id": ("int64", [row]), "tokens": ("int64", range(row % 9))}) for row in range(5000)
    ]
    size = len(oracle.write(path, payloads))

    with start_spark("local-cluster[2,1,512]") as spark:
        frame = spark.read.format("tfrcodec").option("splitSize", size // 4 + 1).load(str(path))
        frame.write.format("tfrcodec").mode("overwrite").save(str(tmp_path / "out"))

    parts = sorted((tmp_path / "out").glob("part-*"))
    assert len(parts) == 4
    assert b"".join(part.read_bytes() for part in parts) == path.read_bytes()
