"""Files that other projects wrote give protobuf's values, or the right refusal."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfrcodec as tfr
from tests import oracle
from tests.core import model

READERS = [
    tfr.read,
    tfr.infer_schema,
    lambda path: list(tfr.read_examples(path)),
    lambda path: list(tfr.read_batches(path)),
]


def listed(samples, *payload_kinds):
    """The path and the catalogue entry of each sample whose payloads are of these kinds."""
    entries = json.loads((samples / "records.json").read_text())
    found = [(samples / "records" / e["name"], e) for e in entries if e["payload"].startswith(payload_kinds)]
    assert found
    return found


def payloads(path, entry):
    return oracle.read(path, None if entry["compression"] == "none" else entry["compression"])


def test_payloads_equal_tensorflows(samples, subtests):
    for path, entry in listed(samples, "example", "sequence_example", "other"):
        with subtests.test(path.name):
            model.assert_same(list(tfr.read_records(path)), payloads(path, entry))
            assert tfr.count(path) == entry["records"]


def test_examples_equal_protobufs_and_are_rewritten_as_it_would(samples, subtests, tmp_path):
    for path, entry in listed(samples, "example"):
        with subtests.test(path.name):
            records = [oracle.parse(payload) for payload in payloads(path, entry)]
            model.assert_columns(tfr.read(path), records, inferred=True)
            model.assert_columns(next(tfr.read_batches(path, batch_size=10_000)), records, inferred=True)
            model.assert_rows(tfr.read_examples(path), records)
            tfr.write(tmp_path / "copy", tfr.read(path))
            expected = [oracle.example(record) for record in model.without_kindless(records)]
            model.assert_same(oracle.read(tmp_path / "copy"), expected)


def test_sequence_examples_equal_protobufs_and_are_rewritten_as_it_would(samples, subtests, tmp_path):
    for path, entry in listed(samples, "sequence_example"):
        with subtests.test(path.name):
            pairs = [oracle.parse_sequence(payload) for payload in payloads(path, entry)]
            model.assert_sequence_columns(tfr.read(path), pairs)
            model.assert_sequence_rows(tfr.read_examples(path), pairs)
            tfr.write(tmp_path / "copy", tfr.read(path))
            model.assert_same(oracle.read(tmp_path / "copy"), [oracle.sequence_example(*p) for p in pairs])


def test_other_payloads_are_refused_with_a_pointer_to_read_records(samples, subtests):
    for path, entry in listed(samples, "other"):
        for read in READERS if entry["records"] else []:
            with subtests.test(path.name):
                with pytest.raises(tfr.TFRecordError, match="read_records") as caught:
                    read(path)
                assert str(caught.value.path) == str(path)


def test_files_that_only_look_like_record_files_are_refused(samples, subtests):
    for path, _ in listed(samples, "not_tfrecord"):
        for read in [*READERS, tfr.count]:
            with subtests.test(path.name), pytest.raises(tfr.TFRecordError, match=path.name):
                read(path)


def test_real_serialized_tensors_equal_parse_tensor(samples):
    path = samples / "records" / "perch_embeddings-00000-of-00001"
    stored = [oracle.parse(payload)["embedding"][1][0] for payload in oracle.read(path)]
    ours = tfr.read(path, {"embedding": tfr.Tensor("float32", (12, 1, 128))})["embedding"]
    np.testing.assert_array_equal(ours, np.stack([tf.io.parse_tensor(t, tf.float32) for t in stored]))


def test_real_png_images_equal_decode_png(samples):
    path = samples / "records" / "tfx_cifar10_test.tfrecord"
    stored = [oracle.parse(payload)["image"][1][0] for payload in oracle.read(path)]
    ours = tfr.read(path, {"image": tfr.Image((32, 32, 3))})["image"]
    np.testing.assert_array_equal(ours, np.stack([tf.io.decode_png(image) for image in stored]), strict=True)
