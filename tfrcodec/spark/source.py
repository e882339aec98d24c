"""The classes that Spark calls. It pickles each between its calls, which run in different processes."""

# PySpark's classes have no types here.
# mypy: disable-error-code="misc"

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import datasource, types

from tfrcodec.errors import SchemaError
from tfrcodec.example.specs import Fixed, Schema, Spec
from tfrcodec.spark.batches import BatchDecoder, to_batches, to_blocks
from tfrcodec.spark.folders import list_files
from tfrcodec.spark.inference import infer_features, infer_labels
from tfrcodec.spark.options import FORMAT, PAYLOAD_COLUMN, Options
from tfrcodec.spark.schemas import arrow_field, spark_schema, spec_for
from tfrcodec.spark.splits import plan, read_task
from tfrcodec.spark.staging import Output, Part


class TFRecordSource(datasource.DataSource):
    cores = 1
    _inferred: Schema | None = None  # set if the schema claims to have every feature

    @classmethod
    def name(cls) -> str:
        return FORMAT

    def schema(self) -> Any:
        options = Options.parse(self.options)
        listed = list_files(options)
        labels, columns = infer_labels(listed), options.columns
        features: Schema
        scalars: set[str] = set()
        if options.record_type == "ByteArray":
            features = {PAYLOAD_COLUMN: Fixed("bytes")}
        elif options.declared:
            features = options.declared
        else:
            wanted = None if columns is None else [name for name in columns if name not in labels]
            features, scalars = infer_features([file for file, _ in listed], wanted, options)
            self._inferred = features if columns is None else None
        schema = BatchDecoder({**features, **labels}, columns).schema
        if not schema:
            raise SchemaError(
                "the records have no features. To count them, set the option recordType=ByteArray."
            )
        return spark_schema(schema, scalars)

    def reader(self, schema: Any) -> Reader:
        return Reader(Options.parse(self.options), schema, self._inferred, self.cores)

    def writer(self, schema: Any, overwrite: bool) -> Writer:
        options = Options.parse(self.options)
        if options.record_type == "ByteArray" and [field.dataType for field in schema] != [
            types.BinaryType()
        ]:
            raise SchemaError(f"recordType=ByteArray writes one binary column, not {schema.simpleString()}.")
        if not len(schema):
            raise SchemaError("the DataFrame has no columns.")
        output = Output.of(options)
        output.begin(overwrite)
        return Writer(output, overwrite)


class Reader(datasource.DataSourceReader):
    def __init__(self, options: Options, schema: Any, inferred: Schema | None, cores: int) -> None:
        listed = list_files(options)
        self._tasks = plan(listed, options.split_size, cores, options.whole_files)
        self._on_corrupt = options.on_corrupt
        labels = infer_labels(listed)
        specs: dict[str, Spec] = {
            field.name: spec_for(field, options.declared.get(field.name)) for field in schema
        }
        self._target = pa.schema(map(arrow_field, schema))
        features = [field for field in self._target if field.name not in labels]
        self._decoder: BatchDecoder | None = None
        if options.record_type != "ByteArray":
            specs = {**(inferred or {}), **{field.name: specs[field.name] for field in features}}
            self._decoder = BatchDecoder(specs, sampled=inferred is not None)
            self._decoder.fields = features
        elif [(field.name, field.type) for field in features] != [(PAYLOAD_COLUMN, pa.binary())]:
            raise SchemaError(
                f"recordType=ByteArray has the schema `{PAYLOAD_COLUMN} binary`. Leave out .schema()."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Every task gets a copy of the reader, and must not get the list of all tasks with it."""
        return {**vars(self), "_tasks": []}

    def partitions(self) -> list[Any]:
        return [datasource.InputPartition(task) for task in self._tasks]  # never empty: a source has a file

    def read(self, partition: Any) -> Iterator[pa.RecordBatch]:
        for labels, blocks in read_task(partition.value, self._on_corrupt):
            yield from to_batches(blocks, labels, self._target, self._decoder)


@dataclass
class Staged(datasource.WriterCommitMessage):
    part: Part | None


@dataclass
class Writer(datasource.DataSourceArrowWriter):
    output: Output
    overwrite: bool

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Staged:
        partition = TaskContext.get().partitionId()
        blocks = to_blocks(iterator, self.output.options, f"{self.output.name}, partition {partition}")
        return Staged(self.output.write_part(partition, blocks))

    def commit(self, messages: list[Staged | None]) -> None:
        if None in messages:
            raise RuntimeError("a task gave no result, so the write is not committed")
        self.output.commit([message.part for message in messages if message and message.part], self.overwrite)

    def abort(self, messages: list[Staged | None]) -> None:
        self.output.abort()  # also after a failed commit
