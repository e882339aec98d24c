"""Between Spark's types, specs and Arrow's types. It needs PySpark, but no JVM."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import pyarrow as pa
from pyspark.sql import types

from tfrcodec.errors import SchemaError
from tfrcodec.example.specs import Schema, Sequence, Spec, VarLen

# For each Spark type that can be read: the dtype to decode, and the Arrow type that Spark insists on.
_LEAVES = {
    types.BooleanType: ("bool", pa.bool_()),
    types.ByteType: ("int8", pa.int8()),
    types.ShortType: ("int16", pa.int16()),
    types.IntegerType: ("int32", pa.int32()),
    types.LongType: ("int64", pa.int64()),
    types.FloatType: ("float32", pa.float32()),
    types.DoubleType: ("float64", pa.float64()),
    types.StringType: ("str", pa.string()),
    types.BinaryType: ("bytes", pa.binary()),
    types.DateType: ("int32", pa.date32()),
    types.TimestampType: ("int64", pa.timestamp("us", "UTC")),
    types.TimestampNTZType: ("int64", pa.timestamp("us")),
}
_SPARK_TYPES = {dtype: spark for spark, (dtype, _) in reversed(_LEAVES.items())}
# Spark has no unsigned or 16-bit types. A uint64 past the range of a long is an error when it is read.
_WIDER = {
    "uint8": "int16",
    "uint16": "int32",
    "uint32": "int64",
    "uint64": "int64",
    "float16": "float32",
    "bfloat16": "float32",
}


def spark_schema(schema: Schema, scalars: Container[str] = ()) -> Any:
    """Return the Spark form of `schema`. `VarLen` features among `scalars` become nullable scalars."""
    fields = []
    for name, spec in schema.items():
        dtype = (spec.spec if isinstance(spec, Sequence) else spec).dtype
        if (leaf := _SPARK_TYPES.get(_WIDER.get(dtype, dtype))) is None:
            raise SchemaError(f"Spark has no type for {spec}. Leave it out of the schema.", feature=name)
        spark_type = leaf()
        for _ in range(0 if name in scalars else _depth(spec)):
            spark_type = types.ArrayType(spark_type)
        fields.append(types.StructField(name, spark_type))
    return types.StructType(fields)


def spec_for(field: Any, declared: Spec | None = None) -> Spec:
    """Return the spec that decodes a Spark column. A scalar is decoded as a list, since it may be null."""
    leaf, depth = field.dataType, 0
    while isinstance(leaf, types.ArrayType):
        leaf, depth = leaf.elementType, depth + 1
    wanted = field.dataType.simpleString()
    if type(leaf) not in _LEAVES or (depth > 2 and declared is None):
        raise SchemaError(
            f"it cannot be read as {wanted}. Declare a number, string, binary, date or timestamp, an "
            "array of them, or an array of arrays for a feature list. A struct's fields are `parent/child`.",
            feature=field.name,
        )
    if declared is None:
        spec = VarLen(_LEAVES[type(leaf)][0])
        return Sequence(spec) if depth == 2 else spec
    if depth != _depth(declared):
        raise SchemaError(
            f"it is {wanted} in Spark's schema, but {declared} in the schema file.", feature=field.name
        )
    return declared


def arrow_field(field: Any) -> pa.Field:
    """Return the field as Spark's worker compares it: with the same nullability at every level."""

    def arrow_type(spark_type: Any) -> pa.DataType:
        if isinstance(spark_type, types.ArrayType):
            return pa.list_(pa.field("element", arrow_type(spark_type.elementType), spark_type.containsNull))
        return _LEAVES[type(spark_type)][1]

    return pa.field(field.name, arrow_type(field.dataType), field.nullable)


def _depth(spec: Spec) -> int:
    if isinstance(spec, Sequence):
        return 1 + _depth(spec.spec)
    return 1 if isinstance(spec, VarLen) else len(spec.shape)
