"""The two binary formats of the classic data sets."""

import gzip
import struct

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core.wire import ints, strings
from tfrcodec import convert

PLANES = bytes([10] * 1024 + [20] * 1023 + [21] + [30] * 1024)
PIXELS = bytes([10, 20, 30] * 1023 + [10, 21, 30])


def test_cifar_planes_become_pixels(tmp_path, path, stored):
    (tmp_path / "ten.bin").write_bytes(b"\x09" + PLANES)
    (tmp_path / "hundred.bin").write_bytes(b"\x13\x63" + PLANES)
    convert.from_cifar10(tmp_path / "ten.bin", path)
    assert stored(path) == [{"image": strings(PIXELS), "label": ints(9)}]
    convert.from_cifar100(tmp_path / "hundred.bin", path)
    assert stored(path) == [{"image": strings(PIXELS), "label": ints(99), "coarse_label": ints(19)}]


def test_cifar_equals_the_images_that_another_project_stored(samples, path):
    convert.from_cifar10(samples / "cifar10_repacked_128.bin", path)
    ours = tfr.read(path, {"image": tfr.Raw("uint8", (32, 32, 3)), "label": tfr.Fixed("int64")})
    theirs = tfr.read(
        samples / "records/tfx_cifar10_test.tfrecord",
        {"image": tfr.Image((32, 32, 3)), "label": tfr.Fixed("int64")},
    )
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\0\0" + PLANES, "no multiple of 3,073"), (b"\x0a" + PLANES, "label 10")],
    ids=["size", "label"],
)
def test_what_is_no_cifar10_is_refused(tmp_path, path, content, message):
    (tmp_path / "a.bin").write_bytes(content)
    with pytest.raises(tfr.TFRecordError, match=f"a.bin.*{message}"):
        convert.from_cifar10(tmp_path / "a.bin", path)


def test_training_and_test_files_are_not_mixed_by_accident(tmp_path, path):
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (tmp_path / name).write_bytes(b"\0" + PLANES)
    with pytest.raises(tfr.TFRecordError, match="test files"):
        convert.from_cifar10(tmp_path, path)
    assert convert.from_cifar10(tmp_path / "data_batch_*.bin", path).records == 2


IMAGES = struct.pack(">4I", 0x803, 2, 2, 3) + bytes(range(12))
LABELS = struct.pack(">2I", 0x801, 2) + bytes([7, 1])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_images_find_their_labels(tmp_path, path, stored, pack):
    images, labels = tmp_path / "train-images-idx3-ubyte", tmp_path / "train-labels-idx1-ubyte"
    images.write_bytes(pack(IMAGES))
    labels.write_bytes(pack(LABELS))
    expected = [
        {"image": strings(bytes(range(6))), "label": ints(7)},
        {"image": strings(bytes(range(6, 12))), "label": ints(1)},
    ]
    for source in (images, [labels, images], tmp_path):
        convert.from_mnist(source, path)
        assert stored(path) == expected
    labels.rename(tmp_path / "y")
    with pytest.raises(FileNotFoundError, match="labels="):
        convert.from_mnist(images, path)
    convert.from_mnist(images, path, labels=tmp_path / "y")
    assert stored(path) == expected


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (IMAGES[:-1], LABELS, "x: the file is cut"),
        (gzip.compress(IMAGES)[:-4], gzip.compress(LABELS), "x: the gzip stream"),
        (IMAGES + b"\0", LABELS, "x: the file goes on"),
        (IMAGES, struct.pack(">2I", 0x801, 1) + b"\0", "2 images.*1 labels"),
        (b"<html>", LABELS, "x: this is no IDX"),
        (LABELS, LABELS, "not images and their labels"),
        (struct.pack(">4I", 0x803, 2, 2**31, 2**31), LABELS, "no record can hold"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_idx_files_are_named(tmp_path, path, images, labels, message):
    (tmp_path / "x").write_bytes(images)
    (tmp_path / "y").write_bytes(labels)
    with pytest.raises(tfr.TFRecordError, match=message):
        convert.from_mnist(tmp_path / "x", path, labels=tmp_path / "y")
    assert not path.exists()


def test_the_real_test_digits(samples, path):
    assert convert.from_mnist(samples / "mnist", path).records == 10_000
    columns = tfr.read(path, {"image": tfr.Raw("uint8", (28, 28)), "label": tfr.Fixed("int64")})
    assert columns["label"][:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert (
        columns["image"].tobytes()
        == gzip.decompress((samples / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())[16:]
    )
