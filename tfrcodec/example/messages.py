"""Protobuf's view of one payload: the judge of unusual encodings, and of what is no Example."""

from __future__ import annotations

from functools import cache
from typing import Any

from tfrcodec.errors import Misfit
from tfrcodec.example.wire import FIELD_1, FIELD_2, field


@cache
def message_class(name: str) -> Any:
    """Return the class of a message in `proto/`.

    Generated code would pin the protobuf runtime, and the default pool is shared with TensorFlow,
    so the classes are built from the shipped descriptors in a pool of their own.
    """
    from importlib import resources

    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    pool = descriptor_pool.DescriptorPool()
    descriptors = resources.files(__package__).joinpath("descriptors.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"tfrcodec.{name}"))


@cache
def unknown_field_set() -> Any:
    from google.protobuf.unknown_fields import UnknownFieldSet

    return UnknownFieldSet


def parse_message(name: str, payload: bytes) -> Any | None:
    """Return the message, or None if `payload` is not one."""
    try:
        return message_class(name).FromString(payload)
    except _decode_errors():
        return None


def _decode_errors() -> tuple[type[Exception], ...]:
    from google.protobuf.message import DecodeError

    return DecodeError, UnicodeDecodeError  # the second comes from the pure Python backend


def parse_maps(payload: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a payload's Feature and FeatureList messages by key."""
    message = parse_message("SequenceExample", payload)
    if message is None:
        raise _not_an_example("protobuf cannot parse it as one")
    message.DiscardUnknownFields()
    features = {entry.key: entry.value for entry in message.context.feature}
    feature_lists = {}
    if message.HasField("feature_lists"):
        feature_lists = {entry.key: entry.value for entry in message.feature_lists.feature_list}
    if message.ByteSize() != len(payload) or b"\n" in "".join([*features, *feature_lists]).encode():
        _refuse_look_alike(parse_message("SequenceExample", payload))
    return features, feature_lists


def _refuse_look_alike(message: Any) -> None:
    """Protobuf accepts many other messages as an Example, and would show them as empty or as nonsense."""
    unknown_fields = unknown_field_set()
    entries = [*message.context.feature, *message.feature_lists.feature_list]
    if not entries and any(len(unknown_fields(m)) for m in (message, message.context, message.feature_lists)):
        raise _not_an_example("it has no features, only fields of some other message")
    for entry in entries:
        if len(unknown_fields(entry)):
            raise _not_an_example("a map entry has a field that is neither its key nor its value")
        if not entry.HasField("value") and entry.key.startswith(chr(FIELD_1)):
            raise _not_an_example("it seems to hold Examples inside another message, as a ranking list does")


def _not_an_example(reason: str) -> Misfit:
    return Misfit(
        f"the payload is not an Example or a SequenceExample: {reason}. "
        "Use read_records to get each payload as bytes."
    )


def usual_encoding(payload: bytes) -> bytes:
    """Return the same features in the encoding that the block decoder accepts."""
    return b"".join(
        field(tag, b"".join(_entry(key, value.SerializeToString()) for key, value in values.items()))
        for tag, values in zip((FIELD_1, FIELD_2), parse_maps(payload))
    )


def _entry(key: str, value: bytes) -> bytes:
    return field(FIELD_1, field(FIELD_1, key.encode()) + field(FIELD_2, value))
