"""Reading follows protobuf's rules, wherever in a block an unusual record sits."""

import random

import pytest

import tfrcodec as tfr
from tests.core import model, unusual, wire, workloads


def neighbours(kind, uniform):
    if uniform:
        return [{"a": (kind, [{"int64": 5, "float32": 0.5, "bytes": b"v"}[kind]])}] * 300
    rng = random.Random(0)
    return [{"a": workloads.feature(rng, kind, rng.randrange(4))} for _ in range(300)]


@pytest.mark.parametrize("name", unusual.LEGAL)
def test_an_unusual_record_reads_alone_and_repeated(name):
    payload, record = unusual.LEGAL[name]
    model.assert_rows([tfr.decode_example(payload)], [record])
    for size in (1, 300):
        model.assert_columns(tfr.parse_examples([payload] * size), [record] * size, inferred=True)


@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize("name", unusual.LEGAL)
def test_an_unusual_record_reads_among_normal_ones(path, name, uniform):
    payload, record = unusual.LEGAL[name]
    normal = neighbours(model.kinds([record]).get("a", "int64"), uniform)
    stored = [wire.example(other) for other in normal]
    for at in (0, 171, 300):
        records = [*normal[:at], record, *normal[at:]]
        path.write_bytes(wire.framed([*stored[:at], payload, *stored[at:]]))
        model.assert_columns(tfr.read(path), records, inferred=True)
        model.assert_rows(tfr.read_examples(path), records)
        model.assert_columns(tfr.read(path, model.varlen_schema(records)), records, inferred=False)


@pytest.mark.parametrize("uniform", [True, False])
@pytest.mark.parametrize("name", unusual.MALFORMED)
def test_a_malformed_record_is_named(path, name, uniform):
    stored = [wire.example(record) for record in neighbours("int64", uniform)]
    stored[171] = unusual.MALFORMED[name]
    path.write_bytes(wire.framed(stored))
    for read in (tfr.read, lambda source: list(tfr.read_examples(source))):
        with pytest.raises(tfr.TFRecordError) as caught:
            read(path)
        assert model.place(caught.value)[:2] == (str(path), 171)
        assert caught.value.offset == len(wire.framed(stored[:171]))


@pytest.mark.parametrize("name", unusual.MALFORMED)
def test_malformed_records_are_refused_alone_and_repeated(name):
    with pytest.raises(tfr.TFRecordError):
        tfr.decode_example(unusual.MALFORMED[name])
    with pytest.raises(tfr.TFRecordError):
        tfr.parse_examples([unusual.MALFORMED[name]] * 300)


def test_an_entry_with_an_unknown_field_is_never_dropped_in_silence():
    payload = wire.field(1, wire.field(1, unusual.KEY + wire.field(2, unusual.ONE) + unusual.UNKNOWN))
    for decode in (tfr.decode_example, lambda one: tfr.parse_examples([one])):
        try:
            decoded = decode(payload)
        except tfr.TFRecordError as error:
            assert "read_records" in str(error)
        else:
            assert decoded["a"].tolist() == [1]


def test_joined_sequence_examples_merge_and_the_last_list_wins():
    first = {"c": wire.ints(1)}, {"s": [wire.ints(1)], "t": [wire.ints(4)]}
    second = {"d": wire.ints(2)}, {"s": [wire.ints(2), wire.ints(3)]}
    merged = first[0] | second[0], first[1] | second[1]
    normal = wire.sequence_example(*first)
    payloads = [normal] * 100 + [normal + wire.sequence_example(*second)] + [normal] * 100
    model.assert_sequence_columns(tfr.parse_examples(payloads), [first] * 100 + [merged] + [first] * 100)


def test_feature_lists_may_come_before_the_context():
    context, lists = {"c": wire.ints(1)}, {"s": [wire.ints(2), wire.ints(3)]}
    payload = wire.sequence_example({}, lists) + wire.example(context)
    model.assert_sequence_columns(tfr.parse_examples([payload] * 50), [(context, lists)] * 50)
