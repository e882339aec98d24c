"""Columns to and from Apache Arrow, and through it pandas, Polars, DuckDB and Spark."""

from tfrcodec.extras import require

require("pyarrow", "arrow")

from tfrcodec.arrow.exporting import arrow_schema, export_stream, to_record_batch  # noqa: E402
from tfrcodec.arrow.importing import from_record_batch, schema_from_arrow  # noqa: E402
from tfrcodec.arrow.tables import import_batches  # noqa: E402

__all__ = [
    "arrow_schema",
    "export_stream",
    "from_record_batch",
    "import_batches",
    "schema_from_arrow",
    "to_record_batch",
]
