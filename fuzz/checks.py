"""What must hold for any input: protobuf's values or a `TFRecordError`, and never another exception."""

import io
import warnings
import zlib
from contextlib import suppress
from random import Random

from google.protobuf.message import DecodeError

import tfrcodec as tfr
from fuzz import cases
from tests.core import model, wire
from tfrcodec import count, decode_example, read, read_examples, read_records
from tfrcodec.example.messages import message_class
from tfrcodec.stream.deflate import inflate_what_remains

_KINDS = {"int64_list": "int64", "float_list": "float32", "bytes_list": "bytes"}
_LIST_PREFIX = "feature_lists/"


def check(data):
    case = cases.unpack(data)
    with warnings.catch_warnings(action="error"):
        if case.target == 0:
            return check_framing(case)
        payloads = cases.spread(case)
        decoders = [check_rows, check_inferred, check_chosen, check_fixed, check_packed]
        decoders[(case.target - 1) % len(decoders)](payloads, Random(case.plan))


def by_protobuf(payloads):
    """Return the context and the feature lists of each payload, or None where protobuf refuses it."""

    def feature(message):
        field = message.WhichOneof("kind")
        return field and (_KINDS[field], list(getattr(message, field).value))

    def parsed(payload):
        try:
            message = message_class("SequenceExample").FromString(payload)
        except DecodeError:
            return None
        context = {entry.key: feature(entry.value) for entry in message.context.feature}
        lists = message.feature_lists.feature_list
        return context, {entry.key: [*map(feature, entry.value.feature)] for entry in lists}

    distinct = {payload: parsed(payload) for payload in set(payloads)}
    return [distinct[payload] for payload in payloads]


def has_reserved_key(pairs):
    return any(key.startswith(_LIST_PREFIX) for context, lists in pairs for key in [*context, *lists])


def file_of(payloads):
    return io.BytesIO(wire.framed(payloads))


def check_rows(payloads, _):
    """A block gives the rows of protobuf, and refuses only what is also refused alone."""
    rows, pairs = [], by_protobuf(payloads)
    try:
        rows.extend(read_examples(file_of(payloads)))
    except tfr.TFRecordError as error:
        assert error.record == len(rows), error
        with suppress(tfr.TFRecordError):
            decode_example(payloads[len(rows)])
            raise AssertionError(f"only a block refuses record {len(rows)}: {error}") from None
    else:
        assert len(rows) == len(payloads)
    pairs = pairs[: len(rows)]
    assert None not in pairs, "protobuf refuses a payload that was read"
    if not has_reserved_key(pairs):
        model.assert_sequence_rows(rows, pairs)
        alone = dict(zip(payloads, pairs))
        model.assert_sequence_rows(map(decode_example, alone), list(alone.values()))


def check_inferred(payloads, _):
    with suppress(tfr.TFRecordError):
        columns, pairs = read(file_of(payloads)), by_protobuf(payloads)
        assert None not in pairs, "protobuf refuses a payload that was read"
        if not has_reserved_key(pairs):
            model.assert_sequence_columns(columns, pairs)


def _some_features(payloads, rng):
    """Return the contexts (None if protobuf refuses any), and some features of the first, by key."""
    pairs = by_protobuf(payloads)
    first = next((pair[0] for pair in pairs if pair), {})
    chosen = {key: feature for key, feature in first.items() if feature and rng.random() < 0.7}
    return None if None in pairs else [context for context, _ in pairs], chosen or {"a": wire.ints(1)}


def check_chosen(payloads, rng):
    """Features that a schema leaves out are not looked at, so they may hold what protobuf refuses."""
    contexts, chosen = _some_features(payloads, rng)
    with suppress(tfr.TFRecordError):
        columns = read(file_of(payloads), {key: tfr.VarLen(kind) for key, (kind, _) in chosen.items()})
        for key in chosen if contexts else ():
            expected = [context.get(key) and context[key][1] for context in contexts]
            model.assert_same(model.exact(columns[key].tolist()), model.exact(expected), key)
            assert {context[key][0] for context in contexts if context.get(key)} <= {chosen[key][0]}


def check_fixed(payloads, rng):
    contexts, chosen = _some_features(payloads, rng)
    defaults = {"int64": 7, "float32": 0.5, "bytes": b"?"}
    with suppress(tfr.TFRecordError):
        schema = {key: tfr.Fixed(k, (len(v) or 1,), default=defaults[k]) for key, (k, v) in chosen.items()}
        columns = tfr.parse_examples(payloads, schema)
        for key, (kind, values) in chosen.items() if contexts else ():
            default = kind, [defaults[kind]] * (len(values) or 1)
            expected = [context.get(key) or default for context in contexts]
            assert {found for found, _ in expected} == {kind}
            model.assert_same(model.exact(columns[key].tolist()), model.exact([v for _, v in expected]), key)


def check_packed(payloads, rng):
    """Bytes values that are read as arrays."""
    contexts, chosen = _some_features(payloads, rng)
    key = rng.choice(sorted(chosen))
    with suppress(tfr.TFRecordError):
        read(file_of(payloads), {key: rng.choice([tfr.Tensor("float32", (None,)), tfr.VarLen("str")])})
    with suppress(tfr.TFRecordError):
        column = read(file_of(payloads), {key: tfr.Raw("uint8", (None,))})[key]
        if contexts:
            found = [row if row is None else [bytes(row)] for row in column.tolist()]
            assert found == [context.get(key) and context[key][1] for context in contexts]


def check_framing(case):
    """Pieces of records in any order, against a reader that takes one record at a time."""
    rng = Random(case.plan)

    def piece(part):
        record = wire.framed([part])
        length = int.from_bytes(part[: rng.randrange(9)], "little")
        at = rng.randrange(len(record))
        return rng.choice([part, wire.header(length), record[:at], record[at:], wire.framed([record * 2])])

    payloads = cases.spread(case)
    pieces = [wire.framed([payload]) for payload in payloads]
    for part in case.parts[1:]:
        pieces.insert(rng.randrange(len(pieces) + 1), piece(part))
    content = b"".join(pieces)
    expected, at = [], 0
    while at < len(content):
        payload = content[at + 12 : at + 12 + int.from_bytes(content[at : at + 8], "little")]
        if not content.startswith(wire.framed([payload]), at):
            break
        expected.append(payload)
        at += len(payload) + 16
    if not expected and (content[0] == 0x1F or content[0] & 0x0F == 8):
        with suppress(tfr.TFRecordError):  # it may pass for compressed
            count(io.BytesIO(content))
        return

    found, losses = [], []
    try:
        found.extend(read_records(io.BytesIO(content)))
        assert at == len(content), "damage was passed over"
    except tfr.CorruptRecordError as error:
        assert at < len(content) and (error.offset or 0) == at, error
    assert found == expected

    saved = list(read_records(io.BytesIO(content), on_corrupt=losses.append))
    assert saved[: len(expected)] == expected and bool(losses) == (at < len(content))
    if not losses or losses[0].kind != "wrong format":
        for loss in reversed(losses):
            content = content[: loss.offset] + content[loss.end :]
        assert content == wire.framed(saved), "the records and the losses do not add up to the file"
    _check_compressed(payloads, case.parts[-1], rng)


def _check_compressed(payloads, junk, rng):
    content = zlib.compress(wire.framed(payloads), rng.choice([0, 1, 6]), rng.choice([15, 31]))
    at = rng.randrange(2, len(content))
    content = content[:at] + junk + content[at + rng.choice([0, len(junk), len(content)]) :]
    with suppress(tfr.TFRecordError):
        assert list(read_records(io.BytesIO(content))) == payloads
    count(io.BytesIO(content), on_corrupt=lambda _: None)
    for _ in inflate_what_remains(content, lambda _: b"", None):
        pass
