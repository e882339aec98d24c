"""Files as a stream of blocks of verified records. Raising, skipping, `verify` and `repair` all read here."""

from tfrcodec.stream.blocks import OnCorrupt, file_blocks, read_blocks, salvage, stream_blocks

__all__ = ["OnCorrupt", "file_blocks", "read_blocks", "salvage", "stream_blocks"]
