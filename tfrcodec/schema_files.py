"""Schemas as JSON."""

from __future__ import annotations

import base64
import json
import math
from typing import Any

from tfrcodec.errors import SchemaError
from tfrcodec.example.specs import Fixed, Image, Raw, Schema, Sequence, Spec, Tensor, VarLen, check_schema
from tfrcodec.storage import Source, StorageOptions, atomic_file, resolve

VERSION = 1
_SPECS: dict[str, Any] = {spec.__name__: spec for spec in (Fixed, VarLen, Raw, Tensor, Image)}


def save_schema(schema: Schema, path: Any, *, storage_options: StorageOptions | None = None) -> None:
    """Write `schema` to a JSON file that `load_schema` and the commands' `--schema` read."""
    text = json.dumps(schema_to_json(schema), indent=2) + "\n"
    with atomic_file(path, storage_options) as file:
        file.write(text.encode())


def load_schema(path: Source, *, storage_options: StorageOptions | None = None) -> dict[str, Spec]:
    """Return the schema in a file that `save_schema` wrote."""
    file, *others = resolve(path, None, storage_options)
    if others:
        raise SchemaError("this names several files, and a schema is one JSON file.", file.name)
    with file.open() as stream:
        content = stream.read()
    try:
        return schema_from_json(json.loads(content))
    except SchemaError as error:
        raise SchemaError(error.cause, file.name, feature=error.feature) from None
    except (ValueError, RecursionError) as error:
        raise SchemaError(
            f"it is not JSON ({error}). Make a schema file with save_schema.", file.name
        ) from None


def schema_to_json(schema: Schema) -> dict[str, Any]:
    check_schema(schema)
    return {"version": VERSION, "features": {name: _spec_to_json(spec) for name, spec in schema.items()}}


def schema_from_json(document: Any) -> dict[str, Spec]:
    if not isinstance(document, dict) or "version" not in document:
        raise SchemaError('a schema has a "version" and "features". Make one with save_schema.')
    if document["version"] != VERSION:
        raise SchemaError(
            f"the schema has version {document['version']!r}, "
            f"and this tfrcodec reads version {VERSION}. Upgrade tfrcodec."
        )
    if not isinstance(document.get("features"), dict):
        raise SchemaError('the schema has no "features". Make one with save_schema.')
    schema = {}
    for name, fields in document["features"].items():
        try:
            schema[name] = _spec_from_json(**fields)
        except (TypeError, ValueError) as error:
            raise SchemaError(f"{json.dumps(fields):.200} is not a spec: {error}", feature=name) from None
    return schema


def _spec_to_json(spec: Spec) -> dict[str, Any]:
    fields: dict[str, Any] = {"spec": type(spec).__name__}
    if isinstance(spec, Sequence):
        return fields | {"step": _spec_to_json(spec.spec)}
    if not isinstance(spec, Image):
        fields["dtype"] = spec.dtype
    if not isinstance(spec, VarLen):
        fields["shape"] = list(spec.shape)
    if isinstance(spec, Fixed) and spec.default is not None:
        fields["default"] = _default_to_json(spec.default)
    return fields


def _spec_from_json(spec: str, **fields: Any) -> Any:
    if spec == "Sequence":
        return Sequence(_spec_from_json(**fields.get("step", {})))
    if spec not in _SPECS:
        raise ValueError(f'"spec" must be one of {", ".join(_SPECS)} or Sequence')
    if "default" in fields:
        fields["default"] = _default_from_json(fields["default"])
    return _SPECS[spec](**fields)


def _default_to_json(value: Any) -> Any:
    """JSON has no bytes, NaN or infinity, so those become objects that say what they are."""
    if isinstance(value, list):
        return [_default_to_json(item) for item in value]
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _default_from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_default_from_json(item) for item in value]
    if isinstance(value, dict) and "base64" in value:
        return base64.b64decode(value["base64"], validate=True)
    return float(value["float"]) if isinstance(value, dict) and "float" in value else value
