"""A schema as Python code to paste."""

from __future__ import annotations

from collections.abc import Mapping

from tfrcodec.example.specs import Fixed, Schema, Sequence, StepSpec, VarLen, stored_key
from tfrcodec.example.wire import BYTES, FLOAT, INT64
from tfrcodec.wording import printable

_TENSORFLOW_TYPES = {BYTES: "tf.string", FLOAT: "tf.float32", INT64: "tf.int64"}


def schema_code(schema: Schema, remarks: Mapping[str, str]) -> str:
    """Return code that defines `schema`, with a comment for each feature in `remarks`."""
    entries = [
        (
            name,
            "tfr." + repr(spec).replace("Sequence(", "Sequence(tfr.", isinstance(spec, Sequence)),
            remarks.get(name, ""),
        )
        for name, spec in schema.items()
    ]
    return "\n".join(["import tfrcodec as tfr", "", *_dictionary("schema", entries)])


def tensorflow_code(schema: Schema, remarks: Mapping[str, str]) -> str:
    """Return code that defines the feature spec, and a `parse` for a batch of serialized records."""
    context, lists = [], []
    for name, spec in schema.items():
        step = spec.spec if isinstance(spec, Sequence) else spec
        holds = remarks.get(name, "").partition(";")[0]  # without the advice on our own specs
        remark = holds if isinstance(step, Fixed | VarLen) else f"still to be decoded: {step}"
        if isinstance(spec, Sequence):
            lists.append(
                (
                    stored_key(name, spec),
                    _feature(step, "FixedLenSequenceFeature", ", allow_missing=True"),
                    remark,
                )
            )
        else:
            context.append((name, _feature(step, "FixedLenFeature", ""), remark))
    lines = ["import tensorflow as tf", "", *_dictionary("features", context)]
    if lists:
        lines += _dictionary("feature_lists", lists)
    call = (
        "parse_sequence_example(batch, features, feature_lists)[:2]"
        if lists
        else "parse_example(batch, features)"
    )
    return "\n".join([*lines, "", "", "def parse(batch):", f"    return tf.io.{call}"])


def _feature(spec: StepSpec, dense: str, options: str) -> str:
    dtype = _TENSORFLOW_TYPES[spec.kind]
    if isinstance(spec, VarLen) or (isinstance(spec, Fixed) and (spec.varies or spec.default is not None)):
        return f"tf.io.RaggedFeature({dtype})"
    return f"tf.io.{dense}({list(spec.shape) if isinstance(spec, Fixed) else []}, {dtype}{options})"


def _dictionary(variable: str, entries: list[tuple[str, str, str]]) -> list[str]:
    lines = [
        f"    {_literal(key)}: {code},{f'  # {printable(remark)}' if remark else ''}"
        for key, code, remark in entries
    ]
    return [f"{variable} = {{", *lines, "}"]


def _literal(text: str) -> str:
    literal = repr(text)
    return literal if "'" in text or '"' in text else f'"{literal[1:-1]}"'
