"""`diff`, against comparing the records one by one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import any_feature, any_feature_lists, any_record, image_file
from tfrcodec.summary.contrast import contrast


def differing_keys(a, b):
    """As text, NaN equals NaN and -0.0 is not 0.0."""
    return {key for key in a | b if repr(a.get(key)) != repr(b.get(key))}


@st.composite
def near_pairs(draw):
    record = draw(any_record)
    return record, record | draw(st.dictionaries(st.sampled_from(["a", "new"]), any_feature, max_size=1))


@given(st.lists(near_pairs(), max_size=8))
def test_exactly_the_differing_records_and_features_are_found(write, pairs):
    found = tfr.diff(write([a for a, _ in pairs], "a"), write([b for _, b in pairs], "b"), limit=100)
    expected = {index: keys for index, pair in enumerate(pairs) if (keys := differing_keys(*pair))}
    assert {difference.index: set(difference.features) for difference in found.first} == expected
    assert (found.differing, found.equal, bool(found)) == (len(expected), not expected, bool(expected))
    for difference in found.first:
        for values in difference.features.values():
            _, one, other = contrast(*values)
            assert one != other


@given(st.lists(st.tuples(any_feature_lists, any_feature_lists), max_size=6))
def test_feature_lists_are_compared_step_by_step(write, pairs):
    context = {"a": ("int64", [1])}
    a, b = (
        write([oracle.sequence_example(context, pair[side]) for pair in pairs], "ab"[side]) for side in (0, 1)
    )
    expected = {index: keys for index, pair in enumerate(pairs) if (keys := differing_keys(*pair))}
    first = tfr.diff(a, b, limit=100).first
    assert {d.index: {name.removeprefix("feature_lists/") for name in d.features} for d in first} == expected
    for difference in first:
        for values in difference.features.values():
            _, one, other = contrast(*values)
            assert one != other


def test_key_order_compression_and_sharding_do_not_count(run, write):
    halves = [
        (oracle.example({"n": ("int64", [n])}), oracle.example({"s": ("bytes", [b"x" * 999])}))
        for n in range(3000)
    ]
    write([n + s for n, s in halves], "a")  # protobuf merges messages that are joined
    write([s + n for n, s in halves[:7]], "b-0", "gzip")
    write([s + n for n, s in halves[7:]], "b-1", "zlib")
    assert run("diff", "a", "b-*").out == "Equal: 3,000 records.\n"


def test_a_difference_in_a_later_block_is_placed_in_both_sources(write):
    records = [{"n": ("int64", [n]), "s": ("bytes", [b"x" * 999])} for n in range(5000)]
    a = write(records, "a")
    records[4321]["n"] = ("int64", [-1])
    (difference,) = tfr.diff(a, [write(records[:4000], "b0"), write(records[4000:], "b1")]).first
    assert (difference.index, [place.record for place in difference.places]) == (4321, [4321, 321])


@pytest.mark.parametrize("sizes", [(3, 5), (5, 3), (0, 2)])
def test_another_number_of_records_is_a_difference(run, write, sizes):
    a, b = (write([b"same"] * size, name) for size, name in zip(sizes, "ab"))
    assert f"A has {sizes[0]} records and B has {sizes[1]}." in run("diff", a, b, status=1).out


@pytest.mark.parametrize(
    ("one", "other", "shown"),
    [
        (("int64", [*range(500)]), ("int64", [*range(499), 0]), ["x[499] A 499", "B 0"]),
        (("int64", [1]), ("float32", [1]), ["x A int64 1", "B float32 1.0"]),
        (("bytes", []), None, ["x A bytes[0] []", "B missing"]),
        (("bytes", [b"-" * 500 + b"cat"]), ("bytes", [b"-" * 500 + b"dog"]), ['..."', '-cat"', '-dog"']),
        (
            ("bytes", [image_file("PNG") + b"\1"]),
            ("bytes", [image_file("PNG") + b"\2"]),
            ["PNG 64x48", ": 01", ": 02"],
        ),
    ],
    ids=["far in a list", "kind", "missing", "far in a text", "far in an image"],
)
def test_the_output_shows_where_values_differ(run, write, one, other, shown):
    out = " ".join(run("diff", write([{"x": one}], "a"), write([{"x": other}], "b"), status=1).out.split())
    assert [part for part in shown if part not in out] == []


def test_the_limit_bounds_the_listing_but_not_the_counts(run, write, numbered):
    other = write([{"n": ("int64", [n * (n % 2)])} for n in range(100)], "other")
    found = run("diff", numbered, other, "-n", 1, "--json", status=1).json
    assert (found["differing"], found["features"]) == (49, [{"feature": "n", "records": 49}])
    assert found["first"] == [{"record": 2, "feature": "n", "a": [2], "b": [0]}]
    run("diff", numbered, other, "--ignore", "n")


def test_other_payloads_are_compared_as_bytes(write):
    one, two = oracle.example({"a": ("int64", [1])}), oracle.example({"b": ("int64", [2])})
    found = tfr.diff(
        write([b"same", b"cat", one + two, one], "a"), write([b"same", b"dog", two + one, two], "b")
    )
    assert [(d.index, list(d.features)) for d in found.first] == [(1, [None]), (3, ["a", "b"])]
    assert found.first[0].features[None] == (b"cat", b"dog")
