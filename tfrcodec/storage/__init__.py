"""Where bytes come from and go to: files, folders, shards, URLs and compression."""

from tfrcodec.storage.files import File, Store, read_ahead
from tfrcodec.storage.inflate import RecordStream, StreamDamage, detect, open_records
from tfrcodec.storage.locations import Destination, StorageOptions, display_name, locate
from tfrcodec.storage.pending import atomic_file
from tfrcodec.storage.shards import write_blocks
from tfrcodec.storage.sink import BY_SUFFIX, Compression, Sink
from tfrcodec.storage.sources import Source, resolve
from tfrcodec.storage.swap import existing_outputs, swap_files

__all__ = [
    "BY_SUFFIX",
    "Compression",
    "Destination",
    "File",
    "RecordStream",
    "Sink",
    "Source",
    "StorageOptions",
    "Store",
    "StreamDamage",
    "atomic_file",
    "detect",
    "display_name",
    "existing_outputs",
    "locate",
    "open_records",
    "read_ahead",
    "resolve",
    "swap_files",
    "write_blocks",
]
