"""Where bytes come from and go to: files, folders, shards, URLs and compression."""

from tfrcodec.storage.files import File
from tfrcodec.storage.inflate import RecordStream, StreamDamage, detect, open_records
from tfrcodec.storage.locations import Destination, StorageOptions, display_name
from tfrcodec.storage.pending import atomic_file
from tfrcodec.storage.shards import write_blocks
from tfrcodec.storage.sink import BY_SUFFIX, Compression, Sink
from tfrcodec.storage.sources import Source, resolve
from tfrcodec.storage.swap import existing_outputs

__all__ = [
    "BY_SUFFIX",
    "Compression",
    "Destination",
    "File",
    "RecordStream",
    "Sink",
    "Source",
    "StorageOptions",
    "StreamDamage",
    "atomic_file",
    "detect",
    "display_name",
    "existing_outputs",
    "open_records",
    "resolve",
    "write_blocks",
]
