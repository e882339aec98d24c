"""The expected values of the core tests are TensorFlow's."""

import pytest
from google.protobuf.message import DecodeError

from tests import oracle
from tests.core import model, unusual, wire, workloads


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_reference_examples_are_protobufs(name):
    records = workloads.examples(name)[:200]
    model.assert_same([wire.example(r) for r in records], [oracle.example(r) for r in records])


@pytest.mark.parametrize("name", workloads.SEQUENCES)
def test_reference_sequence_examples_are_protobufs(name):
    pairs = workloads.sequence_examples(name)[:200]
    expected = [oracle.sequence_example(*pair) for pair in pairs]
    model.assert_same([wire.sequence_example(*pair) for pair in pairs], expected)


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
def test_reference_files_are_tensorflows(path, compression):
    payloads = [wire.example(record) for record in workloads.examples("long lists")]
    model.assert_same(wire.framed(payloads, compression), oracle.write(path, payloads, compression))


@pytest.mark.parametrize("name", unusual.LEGAL)
def test_protobuf_reads_the_unusual_encodings_as_listed(name):
    payload, record = unusual.LEGAL[name]
    assert oracle.parse(payload) == record


@pytest.mark.parametrize("name", unusual.MALFORMED)
def test_protobuf_refuses_the_malformed_encodings(name):
    with pytest.raises(DecodeError):
        oracle.parse(unusual.MALFORMED[name])
