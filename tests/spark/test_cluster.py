"""Real Spark, with executors in processes of their own."""

import json
from pathlib import Path

import pyspark
import pytest

from tests import oracle
from tests.remote.conftest import bucket, isolated, s3, s3_server  # noqa: F401


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_two_executors_copy_a_file_on_disk_and_in_s3(start_spark, tmp_path, path, monkeypatch, bucket):  # noqa: F811
    # Workers keep their logs under SPARK_HOME, which must not be the installed package.
    home = tmp_path / "home"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    monkeypatch.setenv("SPARK_HOME", str(home))
    payloads = [
        oracle.example({"id": ("int64", [row]), "tokens": ("int64", range(row % 9))}) for row in range(5000)
    ]
    content = oracle.write(path, payloads)
    bucket.put("out/part-old.tfrecord", content[:0])
    copies = {str(path): str(tmp_path / "out"), bucket.put("data.tfrecord", content): f"{bucket.url}/out"}
    options = {"storageOptions": json.dumps(bucket.options["storage_options"])}

    with start_spark("local-cluster[2,1,512]") as spark:
        for source, folder in copies.items():
            frame = spark.read.load(source, "tfrcodec", splitSize=len(content) // 4 + 1, **options)
            frame.write.save(folder, "tfrcodec", "overwrite", **options)

    on_disk = {entry.name: entry.read_bytes() for entry in (tmp_path / "out").iterdir()}
    in_s3 = {key[4:]: stored for key, stored in bucket.snapshot().items() if key.startswith("out/")}
    for files in (on_disk, in_s3):
        assert [name[:10] for name in sorted(files)] == ["_SUCCESS", *(f"part-0000{n}" for n in range(4))]
        assert b"".join(files[name] for name in sorted(files)) == content
