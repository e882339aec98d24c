"""Compression, URLs, and files that TensorFlow alone would read short with no error."""

import gzip
import io
import zlib

import fsspec
import numpy as np
import pytest
import tensorflow as tf
from fsspec.implementations.memory import MemoryFileSystem

import tfrcodec as tfr
from tests import oracle
from tests.tf.helpers import ids, numbered
from tfrcodec.storage import resolve
from tfrcodec.tf import dataset, survey

LOUD = (tfr.CorruptRecordError, tf.errors.DataLossError, tf.errors.InvalidArgumentError)
SCHEMA = {"id": tfr.Fixed("int64")}
# False takes the way of a large source.
counted_or_not = pytest.mark.parametrize("count_records", [None, False])


def read(source, count_records=None, **options):
    return ids(dataset(source, SCHEMA, batch_size=4, count_records=count_records, **options))


@counted_or_not
def test_compression_goes_by_each_files_content(tmp_path, count_records):
    names = {"a.gz": None, "b.tfrecord": "gzip", "c.deflate": "zlib", "d.zz": "zlib", "e.tfr": "zlib"}
    for index, (name, compression) in enumerate(names.items()):
        numbered(tmp_path / name, range(3 * index, 3 * index + 3), compression)
    numbered(tmp_path / "empty.tfrecord", [])
    numbered(tmp_path / "empty.tfrecord.gz", [], "gzip")
    assert read(tmp_path, count_records) == list(range(15))
    assert sorted(read(tmp_path, count_records, shuffle=True, shuffle_bytes=1000)) == list(range(15))


@counted_or_not
def test_joined_gzip_files_are_read_whole(path, count_records):
    path.write_bytes(numbered(path, [0, 1], "gzip") + numbered(path, [2, 3, 4], "gzip"))
    assert read(path, count_records) == [0, 1, 2, 3, 4]


def noisy_member(path, number, size, values=256):
    noise = np.random.default_rng(number).integers(0, values, size, "uint8").tobytes()
    return oracle.write(path, [oracle.example({"id": ("int64", [number]), "x": ("bytes", [noise])})], "gzip")


@counted_or_not
@pytest.mark.parametrize(
    ("sizes", "values"), [([600_000] * 2, 256), ([3_000_000] * 2, 4), ([1000, 900_000], 256)], ids=str
)
def test_large_joined_members_are_read_whole(path, count_records, sizes, values):
    """No member starts near the end, and the trailer has only the last one's size."""
    first, last = (noisy_member(path, number, size, values) for number, size in enumerate(sizes))
    path.write_bytes(first + gzip.compress(b"") + last)
    assert read(path, count_records) == [0, 1]


def test_a_join_that_the_trailer_hides_is_an_error_with_a_fix_that_works(path):
    path.write_bytes(noisy_member(path, 0, 300_000) + noisy_member(path, 1, 3_000_000))
    assert read(path, count_records=True) == [0, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{path.name}.*joined.*count_records=True"):
        read(path, count_records=False)


@pytest.mark.parametrize(("size", "values"), [(900_000, 256), (3_000_000, 4), (20_000_000, 1)])
def test_a_large_gzip_file_of_one_member_is_not_read_through_first(path, size, values):
    noisy_member(path, 0, size, values)
    assert survey.survey(resolve(path), read_through=False)[0].size_classes is None


def read_short(path):
    """Files, and their compression, of which TensorFlow gives too little and no error."""
    first, second = numbered(path, range(100)), numbered(path, range(100))
    flushed = zlib.compressobj(wbits=31)
    return {
        "cut header": (first + second[:5], None),
        "cut header inside gzip": (gzip.compress(first + second[:11]), "gzip"),
        "no gzip trailer": (gzip.compress(first)[:-8], "gzip"),
        "no zlib trailer": (zlib.compress(first)[:-4], "zlib"),
        "never closed": (flushed.compress(first) + flushed.flush(zlib.Z_SYNC_FLUSH), "gzip"),
        "empty member": (gzip.compress(first) + gzip.compress(b"") + gzip.compress(second), "gzip"),
        "joined zlib": (zlib.compress(first) + zlib.compress(second), "zlib"),
    }


@counted_or_not
def test_what_tensorflow_reads_short_in_silence_is_an_error_that_names_the_file(path, count_records):
    for content, compression in read_short(path).values():
        path.write_bytes(content)
        assert len(oracle.read(path, compression)) == 100
        with pytest.raises(LOUD, match=path.name):
            read(path, count_records)


def test_a_large_file_cut_anywhere_in_its_last_record_is_refused_at_once(path):
    whole = numbered(path, range(10))
    for cut in range(1, len(whole) // 10):
        path.write_bytes(whole[:-cut])
        with pytest.raises(tfr.CorruptRecordError, match=f"{path.name}, record 9"):
            dataset(path, SCHEMA, batch_size=4, count_records=False)


def test_a_cut_is_noticed_where_a_payload_holds_records(path):
    inner = numbered(path, range(3))
    whole = oracle.write(path, [oracle.example({"id": ("int64", [0]), "nested": ("bytes", [inner])})])
    path.write_bytes(whole[: whole.index(inner) + len(inner)])
    with pytest.raises(LOUD):
        read(path, count_records=False)


@pytest.mark.parametrize(("compression", "padding"), [(None, 0), (None, 300_000), ("gzip", 0)])
def test_a_sound_large_file_is_not_read_through_first(path, monkeypatch, compression, padding):
    numbered(path, range(10), compression, padding)
    monkeypatch.setattr(survey, "file_blocks", lambda file: pytest.fail("the file was read through"))
    assert survey.survey(resolve(path), read_through=False)[0].size_classes is None


def test_damage_in_a_small_source_is_placed_before_training_starts(path):
    content = bytearray(numbered(path, range(5)))
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(tfr.CorruptRecordError, match=f"{path.name}, record 2"):
        dataset(path, batch_size=4)
    with pytest.raises(ValueError, match="tfrcodec repair"):
        dataset(path, batch_size=4, on_corrupt="skip")


def test_what_is_no_example_file_is_named_as_such(path):
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n")
    with pytest.raises(tfr.CorruptRecordError, match="LFS"):
        dataset(path, SCHEMA, batch_size=4)
    oracle.write(path, [b"\xff plain text"])
    with pytest.raises(tfr.SchemaError, match="read_records"):
        dataset(path, batch_size=4)


def test_an_empty_source_gives_no_batches_under_a_schema(path):
    path.touch()
    assert read(path) == read(path, False, shuffle=True) == []
    with pytest.raises(tfr.SchemaError, match="pass a schema"):
        dataset(path, batch_size=4)


def test_names_with_pattern_characters_and_accents_are_opened_as_they_are(tmp_path):
    numbered(tmp_path / "données [1].tfrecord", [1])
    assert read(tmp_path) == [1]


class RamFileSystem(MemoryFileSystem):
    """fsspec's side of TensorFlow's ram://, which stands in for a bucket."""

    protocol = "ram"

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + path.removeprefix("ram://").strip("/")

    def unstrip_protocol(self, name):
        return "ram://" + name.removeprefix("ram://").lstrip("/")


@counted_or_not
def test_a_url_that_tensorflow_can_open_is_handed_on(path, count_records):
    fsspec.register_implementation("ram", RamFileSystem)
    for number, compression in enumerate([None, "gzip"]):
        url, content = f"ram://bucket/{number}.tfrecord", numbered(path, [number], compression)
        RamFileSystem().pipe(url, content)
        tf.io.write_file(url, content)
    assert read("ram://bucket/*.tfrecord", count_records) == [0, 1]
    assert read(path.as_uri(), count_records) == [1]


@pytest.mark.parametrize("scheme", ["s3", "https", "memory"])
def test_a_url_that_tensorflow_cannot_open_is_refused_before_any_request(scheme, monkeypatch):
    monkeypatch.setattr("tfrcodec.tf.records.resolve", lambda *_: pytest.fail("the URL was looked up"))
    with pytest.raises(tfr.TFRecordError, match=rf"cannot open {scheme}:// .*tfrcodec\.Dataset") as caught:
        dataset([f"{scheme}://user:secret@127.0.0.1/data.tfrecord"], batch_size=4)
    assert "secret" not in str(caught.value)


def test_a_file_object_is_refused(path):
    with pytest.raises(tfr.TFRecordError, match="by name"):
        dataset(io.BytesIO(numbered(path, [1])), batch_size=4)


def test_a_tfds_folder_gives_the_split_in_its_declared_shapes(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)
    rng = np.random.default_rng(0)
    grids, images = rng.random((5, 2, 3), "float32"), rng.integers(0, 256, (5, 4, 4, 3), "uint8")
    rows = [(index, {"id": index, "grid": grids[index], "image": images[index]}) for index in range(5)]
    features = {
        "id": np.int64,
        "grid": tfds.features.Tensor(shape=(2, 3), dtype=np.float32),
        "image": tfds.features.Image(shape=(4, 4, 3)),
    }
    builder = tfds.dataset_builders.store_as_tfds_dataset(
        name="toy",
        version="1.0.0",
        features=tfds.features.FeaturesDict(features),
        split_datasets={"train": rows[:3], "test": rows[3:]},
        data_dir=tmp_path,
        download_config=tfds.download.DownloadConfig(try_download_gcs=False),
    )

    [batch] = dataset(builder.data_dir, batch_size=8, split="test")

    order = ids([batch])
    assert sorted(order) == [3, 4]
    np.testing.assert_array_equal(batch["grid"], grids[order], strict=True)
    np.testing.assert_array_equal(batch["image"], images[order], strict=True)
    with pytest.raises(tfr.TFRecordError, match="split"):
        dataset(builder.data_dir, batch_size=8)
