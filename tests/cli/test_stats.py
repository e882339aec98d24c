"""`stats`, against NumPy and plain counting."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import any_feature_lists, any_record, image_file
from tfrcodec.example.columns import BytesColumn
from tfrcodec.summary import phrases, statistics
from tfrcodec.summary.sketches import Numbers
from tfrcodec.summary.strings import StringCounter
from tfrcodec.wording import byte_size


@given(st.lists(any_record, max_size=8))
def test_every_figure_equals_plain_counting(write, records):
    found = tfr.stats(write(records))
    assert found.records == len(records)
    assert {feature.name for feature in found.features} == {key for record in records for key in record}
    for feature in found.features:
        stored = [record[feature.name] for record in records if record.get(feature.name)]
        lists = [values for kind, values in stored if kind == feature.kind]
        values = [value for values in lists for value in values]
        assert (feature.present, feature.missing) == (len(lists), len(records) - len(stored))
        assert dict(feature.lengths.commonest) == Counter(map(len, lists))
        assert feature.values.count == len(values)
        if feature.kind == "bytes":
            assert dict(feature.values.commonest) == Counter(value[:100] for value in values)
            continue
        finite = list(filter(math.isfinite, values))
        assert dict(feature.values.commonest) == Counter(finite)
        assert (feature.values.min, feature.values.max) == (
            min(finite, default=None),
            max(finite, default=None),
        )
        assert feature.values.nans == sum(map(math.isnan, values))
        assert feature.values.infinities == sum(map(math.isinf, values))
        if finite:
            assert feature.values.mean == pytest.approx(np.mean(finite), abs=max(map(abs, finite)) * 1e-12)


@given(st.lists(any_feature_lists, min_size=1, max_size=6))
def test_feature_lists_count_steps_and_values(write, records):
    found = tfr.stats(write([oracle.sequence_example({"a": ("int64", [1])}, lists) for lists in records]))
    assert found["a"].steps is None
    for key in {key for lists in records for key in lists}:
        feature = found["feature_lists/a" if key == "a" else key]
        held = [lists[key] for lists in records if key in lists]
        assert feature.present == len(held)
        assert dict(feature.steps.commonest) == Counter(map(len, held))
        assert feature.values.count == sum(len(step[1]) for steps in held for step in steps if step)


RANDOM = np.random.default_rng(0)
SPREADS = {
    "growing": (RANDOM.normal(size=6000) * np.geomspace(1e-9, 1e9, 6000)).astype("f4"),
    "tenths": (RANDOM.integers(0, 30, 6000) / 10).astype("f4"),
    "constant at first": np.concatenate([np.full(3000, 0.7), RANDOM.random(3000)]).astype("f4"),
    "extreme floats": RANDOM.uniform(-3.4e38, 3.4e38, 6000).astype("f4"),
    "subnormal": (RANDOM.integers(0, 1000, 6000) * 1.4e-45).astype("f4"),
    "timestamps": 1_700_000_000_000 + RANDOM.integers(0, 1000, 6000),
    "extreme integers": RANDOM.integers(-(2**63), 2**63 - 1, 6000),
    "narrow": RANDOM.integers(-128, 128, 6000).astype("i1"),
    "unsigned": np.uint64(2**64 - 200) + RANDOM.integers(0, 200, 6000).astype("u8"),
}


@pytest.mark.parametrize("capacity", [8, 100, 10_000])
@pytest.mark.parametrize("spread", SPREADS)
def test_range_mean_and_histogram_stay_exact_when_values_overflow_the_tally(spread, capacity):
    values, numbers = SPREADS[spread], Numbers()
    for part in np.split(values, 6):
        numbers.add(part, capacity)
    found = numbers.result()
    assert (values.dtype.type(found.min), values.dtype.type(found.max)) == (values.min(), values.max())
    assert found.mean == pytest.approx(values.mean(dtype="f8"), rel=1e-9)
    if spread != "unsigned":  # float64 cannot tell those apart
        assert found.std == pytest.approx(values.std(dtype="f8"), rel=1e-6)
    assert 5 <= len(found.histogram) <= 40
    assert sum(part.count for part in found.histogram) == len(values)
    if spread != "subnormal":  # where decimal edges are finer than the floats
        decimals = np.array([Fraction(str(value)) for value in values])
        for low, high, count in found.histogram:
            assert count == ((decimals >= Fraction(str(low))) & (decimals < Fraction(str(high)))).sum()


@pytest.mark.parametrize("as_text", [False, True])
def test_the_commonest_of_too_many_values_are_found_with_lower_bounds(as_text):
    values = np.random.default_rng(1).zipf(1.3, 40_000)
    counter = StringCounter() if as_text else Numbers()
    for part in np.split(values, 8):
        counter.add(BytesColumn.from_list([b"%d" % value for value in part]) if as_text else part, 200)
    found, truth = counter.result(), Counter(values.tolist())
    assert found.distinct is None
    assert [int(value) for value, _ in found.commonest[:5]] == [1, 2, 3, 4, 5]
    for value, count in found.commonest:
        assert truth[int(value)] - len(values) / 200 <= count <= truth[int(value)]


def test_rounds_and_workers_do_not_change_the_counts(write, monkeypatch):
    path = write(
        [{"n": ("int64", [n % 7] * 50), "s": ("bytes", [b"%d" % (n % 3) * 900])} for n in range(4000)]
    )
    whole = tfr.stats(path)
    monkeypatch.setattr(statistics, "_ROUND_BYTES", 1)
    in_rounds = tfr.stats(path, workers=1)
    assert in_rounds == tfr.stats(path, workers=3)
    assert in_rounds["n"].values.commonest == whole["n"].values.commonest
    assert in_rounds["s"].values.commonest == [(b"0" * 100, 1334), (b"1" * 100, 1333), (b"2" * 100, 1333)]


def test_bytes_are_counted_by_what_they_hold(write):
    tensor = tf.io.serialize_tensor([1.0]).numpy()
    values = [image_file("JPEG"), image_file("JPEG"), image_file("PNG"), tensor, b"words", b"", b"\0\1"]
    found = tfr.stats(write([{"x": ("bytes", values)}]))["x"].values
    assert found.contents == {"JPEG": 2, "PNG": 1, "float32 tensor": 1, "text": 1, "binary": 1}
    assert (found.distinct, found.sizes.zeros) == (6, 1)


def test_a_schema_opens_raw_and_tensor_features(write):
    arrays = [np.array([[1.0, 1e100]]), np.array([[np.nan, -2.0], [0.0, 3.0]])]
    records = [
        {"raw": ("bytes", [a.tobytes()]), "tensor": ("bytes", [tf.io.serialize_tensor(a).numpy()])}
        for a in arrays
    ]
    path = write([*records, {"other": None}])
    found = tfr.stats(
        path, {"raw": tfr.Raw("float64", (None, 2)), "tensor": tfr.Tensor("float64", (None, None))}
    )
    assert [feature.name for feature in found.features] == ["raw", "tensor"]
    for feature in found.features:
        assert (feature.kind, feature.missing, feature.lengths.min, feature.lengths.max) == (
            "float64",
            1,
            2,
            4,
        )
        assert (feature.values.min, feature.values.max, feature.values.nans) == (-2, 1e100, 1)
    with pytest.raises(tfr.SchemaError, match=r"record 1 .*'raw'"):
        tfr.stats(path, {"raw": tfr.Raw("float64", 2)})


def test_the_table_and_the_json_give_the_figures(run, write):
    records = [{"x": ("float32", [x]), "tag": ("bytes", [b"a"])} for x in (0.5, 0.5, 2, math.nan)]
    path = write([*records, {"tag": ("bytes", [b"bb", b"a"])}])
    *_, tag, x = (" ".join(line.split()) for line in run("stats", path).out.splitlines())
    assert tag == 'tag bytes 100% 1 to 2 text, 1 B to 2 B "a" (5), "bb" (1)'
    assert x == "x float32 80% 1 0.5 to 2 1 1 0.5 (2), 2.0 (1)"
    (x,) = run("stats", path, "--columns", "x", "--json").json["features"]
    assert (x["missing"], x["values"]["mean"], x["values"]["commonest"]) == (1, 1, [[0.5, 2], [2, 1]])


def test_a_misspelt_column_is_refused(run, write):
    path = write([{"label": ("int64", [1])}])
    assert "Did you mean 'label'" in run("stats", path, "--columns", "lable", status=1).err


def test_figures_in_words_do_not_round_away_what_matters():
    assert [phrases.percent(part, 100_000) for part in (0, 1, 12_340, 99_999, 100_000)] == [
        "0%",
        "<0.1%",
        "12.3%",
        ">99.9%",
        "100%",
    ]
    assert list(map(phrases.number, [2024, 2**63 - 1, 0.123456, 1234567.8, 1e30])) == [
        "2024",
        "9,223,372,036,854,775,807",
        "0.1235",
        "1,234,568",
        "1e+30",
    ]
    assert list(map(byte_size, [0, 999, 1500, 999_999, 51_200])) == [
        "0 B",
        "999 B",
        "1.5 KB",
        "1.0 MB",
        "51 KB",
    ]


def test_a_feature_of_the_schema_that_no_record_has_is_listed_as_missing(numbered):
    found = tfr.stats(
        numbered, {"n": tfr.Fixed("int64"), "m": tfr.Fixed("int64"), "s": tfr.Sequence(tfr.Fixed("int64"))}
    )
    assert [(feature.name, feature.missing) for feature in found.features] == [
        ("m", 100),
        ("n", 0),
        ("s", 100),
    ]
