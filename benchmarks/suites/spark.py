"""The Spark data source beside `binaryFile` with protobuf, and its cost per core."""

import os
import shutil
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.columns import Features
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.tables import Race, Table, number, speed_table

SPARK = "spark"  # the process that holds the session
PEER = "binaryFile + protobuf"
# How often each workload is repeated, so that the fixed cost of a query is not most of a run.
COPIES = {"tiny": 1, "tabular": 1, "tokens": 2, "embed": 3}
CORES = min(os.cpu_count() or 1, 4)
NOTE = f"""Spark in local mode on {CORES} cores reads every column into its `noop` sink. The peer is what
works without a JAR: `binaryFile`, then `mapInArrow` that verifies the checksums, parses each record with
protobuf's C backend, takes lists as NumPy arrays and builds Arrow batches. Both get the schema, and one file
for each core, since the peer cannot split a file. Planning the query is timed too."""
COST_NOTE = """CPU time of the JVM and all Python workers, for the same files. A copy is a read and a plain
write. The fixed cost of a query is included, so larger jobs do better. [Sizing a large job](sizing.md)
starts from these figures."""

_TYPES = {"int64": "long", "float32": "float", "bytes": "binary"}
_FIELDS = {"int64": "int64_list", "float32": "float_list", "bytes": "bytes_list"}


@cache
def session() -> Any:
    from pyspark.sql import SparkSession

    import tfrcodec.spark

    root = str(Path(__file__).parents[2])  # for the workers to find this module
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, PYTHONPATH=root)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    spark = SparkSession.builder.master(f"local[{CORES}]").config(map=settings).getOrCreate()
    tfrcodec.spark.register(spark)
    return spark


def stop() -> None:
    """End the JVM, so that it takes no memory or time from later suites."""
    if session.cache_info().currsize:
        jvm = session().sparkContext._gateway
        session().stop()
        jvm.shutdown()
        jvm.proc.stdin.close()
        jvm.proc.wait()


def ddl(features: Features) -> str:
    return ", ".join(
        f"`{name}` {_TYPES[feature.kind] if feature.is_scalar else f'array<{_TYPES[feature.kind]}>'}"
        for name, feature in features.items()
    )


def ours(folder: str, features: Features) -> Any:
    return session().read.format("tfrcodec").schema(ddl(features)).load(folder)


def example_protos() -> tuple[bytes, ...]:
    """TensorFlow's definition of an Example, so that the peer's workers need not import TensorFlow."""
    from tensorflow.core.example import example_pb2, feature_pb2

    return feature_pb2.DESCRIPTOR.serialized_pb, example_pb2.DESCRIPTOR.serialized_pb


def peer(protos: tuple[bytes, ...], folder: str, features: Features) -> Any:
    files = session().read.format("binaryFile").load(folder).select("content")
    return files.mapInArrow(partial(parse_files, protos, features), ddl(features))


def payloads_of(content: memoryview) -> Iterator[memoryview]:
    from tfrcodec.framing.checksum import checksum

    header, footer, start = struct.Struct("<QI").unpack_from, struct.Struct("<I").unpack_from, 0
    while start < len(content):
        length, stored = header(content, start)
        payload = content[start + 12 : start + 12 + length]
        if stored != checksum(content[start : start + 8]) or footer(content, start + 12 + length)[
            0
        ] != checksum(payload):
            raise ValueError(f"damage at byte {start}")
        start += length + 16
        yield payload


def parse_files(protos: tuple[bytes, ...], features: Features, batches: Iterator[Any]) -> Iterator[Any]:
    from itertools import islice
    from operator import attrgetter

    import numpy as np
    import pyarrow as pa
    from google.protobuf import descriptor_pool, message_factory

    pool = descriptor_pool.DescriptorPool()
    for proto in protos:
        pool.AddSerializedFile(proto)
    parse = message_factory.GetMessageClass(pool.FindMessageTypeByName("tensorflow.Example")).FromString
    types = {"int64": pa.int64(), "float32": pa.float32(), "bytes": pa.binary()}
    for content in (content for batch in batches for content in batch["content"]):
        payloads = payloads_of(memoryview(content.as_buffer()).cast("B"))
        while maps := [parse(payload).features.feature for payload in islice(payloads, 2048)]:
            columns = {}
            for name, feature in features.items():
                values, kind = attrgetter(f"{_FIELDS[feature.kind]}.value"), types[feature.kind]
                lists = [values(record[name]) for record in maps]
                if feature.is_scalar:
                    columns[name] = pa.array([cell[0] if cell else None for cell in lists], kind)
                else:
                    whole = list if feature.kind == "bytes" else np.asarray  # much faster than iterating
                    columns[name] = pa.array(list(map(whole, lists)), pa.list_(kind))
            yield pa.record_batch(columns)


def drain(frame: Any) -> None:
    frame.write.format("noop").mode("overwrite").save()


def reading(load: Any, folder: str, features: Features) -> Job:
    return Job(
        lambda: drain(load(folder, features)),
        lambda: tuple(load(folder, features).selectExpr("count(*)", "bit_xor(xxhash64(*))").first()),
    )


def tree_cpu_seconds() -> float:
    import psutil

    total = time.process_time()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def costs(folder: str, features: Features) -> list[float]:
    """CPU seconds of a read and of a copy."""

    def cost(action: Any) -> float:
        before = tree_cpu_seconds()
        action(ours(folder, features))
        return tree_cpu_seconds() - before

    def copy(frame: Any) -> None:
        frame.write.format("tfrcodec").mode("overwrite").save(folder + "-copy")

    cost(copy)  # warms up
    return [cost(drain), cost(copy)]


def shard(data: Data, folder: Path) -> int:
    from tfrcodec.storage import resolve, write_blocks
    from tfrcodec.stream import read_blocks

    write_blocks(folder / "data.tfrecord", read_blocks(resolve(data.paths)), shards=CORES, count=data.records)
    return sum(path.stat().st_size for path in folder.iterdir())


def wall_time_table(races: list[Race]) -> Table:
    """The harness sees only the driver's Python process, so its CPU and memory columns are left out."""
    table = speed_table("Reading in Spark", NOTE, races, ours=OURS, peer=PEER, worst=3)
    table.header, table.rows = table.header[:-2], [row[:-2] for row in table.rows]
    return table


def tables(bench: Bench) -> Iterator[Table]:
    if not shutil.which("java"):
        print("  left out: Spark needs Java 17", file=sys.stderr)
        return
    races, rows, repeats = [], [], min(bench.repeats, 2)
    protos = bench.call(TENSORFLOW, example_protos)
    try:
        for data in bench.workloads(COPIES):
            if data.is_sequence:  # the peer parses only Examples
                continue
            folder = bench.scratch / f"spark-{len(races)}"
            copies = COPIES.get(data.name, 1)
            data = replace(data, paths=data.paths * copies, records=data.records * copies)
            size = shard(data, folder)
            contenders = [
                Contender(name, partial(reading, load, str(folder), data.features), SPARK)
                for name, load in ((OURS, ours), (PEER, partial(peer, protos)))
            ]
            races.append(bench.race(data.name, data.records, contenders, repeats))
            seconds = bench.call(SPARK, costs, str(folder), data.features)
            rows.append(
                [data.name, number(size / data.records), *(number(size / 1e6 / cpu) for cpu in seconds)]
            )
    finally:
        bench.call(SPARK, stop)
    yield wall_time_table(races)
    header = ["workload", "bytes a record", "read, MB a core-second", "copy, MB a core-second"]
    yield Table("Spark's cost per core", COST_NOTE, header, rows, "", f"{len(rows)} workloads measured", None)
