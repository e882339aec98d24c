"""Turn plain records into tfrcodec's inputs, and hold its outputs against them."""

import numpy as np

import tfrcodec as tfr


def native(feature):
    """A feature's values as a user would hand them over."""
    if feature is None:
        return None
    kind, values = feature
    return list(values) if kind == "bytes" else np.array(values, kind)


def rows(records):
    return [{key: native(feature) for key, feature in record.items()} for record in records]


def kinds(records):
    return {key: feature[0] for record in records for key, feature in record.items() if feature}


def varlen_schema(records):
    return {key: tfr.VarLen(kind) for key, kind in kinds(records).items()}


def without_kindless(records):
    return [{key: feature for key, feature in record.items() if feature} for record in records]


def columns(records):
    """Arrays where every record has the same count, and Ragged elsewhere."""
    return {key: _column(kind, [r.get(key) for r in records]) for key, kind in kinds(records).items()}


def _column(kind, features):
    counts = [len(feature[1]) if feature else 0 for feature in features]
    flat = [value for feature in features if feature for value in feature[1]]
    values = tfr.BytesColumn.from_list(flat) if kind == "bytes" else np.array(flat, kind)
    if min(counts) == max(counts) == 1:
        return values
    if min(counts) == max(counts) > 1 and kind != "bytes":
        return values.reshape(len(features), -1)
    return tfr.Ragged(values, np.cumsum([0, *counts]), np.array([f is None for f in features]))


def exact(value):
    """A copy for == in which NaN equals NaN, while -0.0, 0.0 and 0 all differ."""
    if isinstance(value, float):
        return value.hex()
    if isinstance(value, list):
        return [exact(item) for item in value]
    return value


def assert_same(actual, expected, what=""):
    """Compare long sequences, and show only the first difference."""
    if actual != expected:
        for index, (got, wanted) in enumerate(zip(actual, expected)):
            if got != wanted:
                raise AssertionError(f"{what} at {index}: {got!r:.300} != {wanted!r:.300}")
        raise AssertionError(f"{what}: length {len(actual)} != {len(expected)}")


def kind_of(column):
    while isinstance(column, tfr.Ragged):
        column = column.values
    return "bytes" if isinstance(column, tfr.BytesColumn) else column.dtype.name


def assert_columns(actual, records, *, inferred):
    """The columns hold the records: in the tightest shape if inferred, and else as Ragged."""
    expected_kinds = kinds(records)
    assert set(expected_kinds) <= set(actual) <= {key for record in records for key in record}
    for key, column in actual.items():
        expected = [record[key][1] if record.get(key) else None for record in records]
        counts = {len(values or ()) for values in expected}
        if not inferred or len(counts) > 1 or None in expected:
            assert isinstance(column, tfr.Ragged), key
        elif counts == {1}:
            assert column.shape == (len(records),), key
            expected = [values[0] for values in expected]
        elif counts != {0}:
            assert column.shape == (len(records), *counts), key
        if key in expected_kinds:
            assert kind_of(column) == expected_kinds[key], key
        assert_same(exact(column.tolist()), exact(expected), key)


def _described(value):
    if value is None:
        return None
    if isinstance(value, list):
        assert all(type(item) is bytes for item in value)
        return "bytes", value
    assert value.ndim == 1
    return value.dtype.name, exact(value.tolist())


def assert_rows(actual, records):
    """Rows read with no schema hold the records."""
    assert_same(
        [{key: _described(value) for key, value in row.items()} for row in actual],
        [{key: f and (f[0], exact(f[1])) for key, f in record.items()} for record in records],
        "row",
    )


def list_key(name, context_names):
    return f"feature_lists/{name}" if name in context_names else name


def _steps(steps):
    """Steps as lists, whether or not their column has an axis for a step's values."""
    return [step if step is None or isinstance(step, list) else [step] for step in steps]


def assert_sequence_columns(actual, pairs):
    """Columns read with no schema hold these (context, feature lists) pairs."""
    contexts = [context for context, _ in pairs]
    context_names = {key for context in contexts for key in context}
    actual = dict(actual)
    for name in {name for _, lists in pairs for name in lists}:
        column = actual.pop(list_key(name, context_names))
        assert column.is_sequence, name
        got = [None if steps is None else _steps(steps) for steps in column.tolist()]
        expected = [[s and s[1] for s in lists[name]] if name in lists else None for _, lists in pairs]
        assert_same(exact(got), exact(expected), name)
    assert_columns(actual, contexts, inferred=True)


def assert_sequence_rows(actual, pairs):
    """Rows read with no schema hold these (context, feature lists) pairs."""
    actual = [dict(row) for row in actual]
    assert len(actual) == len(pairs)
    for row, (context, lists) in zip(actual, pairs):
        for name, steps in lists.items():
            got = row.pop(list_key(name, context if f"feature_lists/{name}" not in row else {name}))
            assert isinstance(got, tfr.Ragged)
            assert exact(got.tolist()) == exact([step and step[1] for step in steps]), name
    assert_rows(actual, [context for context, _ in pairs])


def place(error):
    """The file, record and feature that an error carries."""
    return str(error.path), error.record, error.feature


def names(folder):
    return sorted(child.name for child in folder.iterdir())
