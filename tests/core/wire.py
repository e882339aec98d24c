"""The file format, spelled out one record at a time, for tests that run without TensorFlow.

Records have the form that `tests.oracle` describes. The parity tests hold this module against
TensorFlow.
"""

import struct
import zlib

from crc32c import crc32c

COMPRESSIONS = [None, "gzip", "zlib"]


def varint(value):
    value %= 2**64
    out = bytearray()
    while value > 127:
        out.append(value & 127 | 128)
        value >>= 7
    return bytes([*out, value])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(stored):
    if stored is None:
        return b""
    kind, values = stored
    if kind == "bytes":
        return field(1, b"".join(field(1, value) for value in values))
    if kind == "float32":
        number, run = 2, struct.pack(f"<{len(values)}f", *values)
    else:
        number, run = 3, b"".join(map(varint, values))
    return field(number, field(1, run) if run else b"")


def entry(key, value):
    return field(1, field(1, key.encode()) + field(2, value))


def _entries(mapping, encode, keep_order):
    keys = mapping if keep_order else sorted(mapping, key=lambda key: key.encode() + b"\xff")
    return b"".join(entry(key, encode(mapping[key])) for key in keys)


def example(record, keep_order=False):
    return field(1, _entries(record, feature, keep_order))


def sequence_example(context, feature_lists, keep_order=False):
    lists = _entries(feature_lists, lambda steps: b"".join(field(1, feature(s)) for s in steps), keep_order)
    return (example(context, keep_order) if context else b"") + (field(2, lists) if lists else b"")


def checksum(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def header(length):
    size = struct.pack("<Q", length)
    return size + checksum(size)


def framed(payloads, compression=None):
    """The bytes of a file that holds these payloads."""
    plain = b"".join(header(len(payload)) + payload + checksum(payload) for payload in payloads)
    if compression is None:
        return plain
    deflater = zlib.compressobj(-1, zlib.DEFLATED, {"gzip": 31, "zlib": 15}[compression], 9)
    return deflater.compress(plain) + deflater.flush()


def save(path, records, compression=None):
    """Write records as Examples, and return the path."""
    path.write_bytes(framed(map(example, records), compression))
    return path


def ints(*values):
    return "int64", list(values)


def floats(*values):
    return "float32", list(values)


def strings(*values):
    return "bytes", list(values)


def numbered(numbers):
    """One record for each number, holding it under the key "n"."""
    return [{"n": ints(number)} for number in numbers]
