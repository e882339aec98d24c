"""Folders that TensorFlow Datasets itself writes."""

import json
import shutil

import numpy as np
import pytest

import tfrcodec as tfr


def example(n):
    from tensorflow_datasets import features

    rng = np.random.default_rng(n)
    return {
        "id": n,
        "matrix": rng.random((2, 3), np.float32),
        "double": n / 4,
        "flag": n % 2 == 0,
        "rows": rng.integers(0, 99, (n % 3, 2), np.int16),
        "packed": rng.random((2, 2)),
        "image": rng.integers(0, 256, (5, 4, 3), np.uint8),
        "photo": rng.integers(0, 256, (2 + n, 3 + n % 2, 1), np.uint8),
        "label": n % 3,
        "text": f"é{n}",
        "audio": np.arange(n + 1),
        "nested": {"kind": n % 2},
        "objects": [{"box": features.BBox(0.0, 0.25, 0.5, 1.0), "class": k} for k in range(n % 3)],
        "pair": [n, n + 1],
        "steps": [{"reward": float(k)} for k in range(n + 1)],
        "words": {"de": "ja", "en": "yes"},
        "maybe": None if n % 2 else n,
        "hash": np.uint64(2**64 - 1 - n),
        "zipped": np.full(3, n, np.int32),
        "depth": np.full((2, 2, 1), 1000 * n, np.uint16),
        "lists": [[n], [1, 2]],
    }


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core.utils import gcs_utils

    f = tfds.features

    class Toy(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "id": np.int32,
                "matrix": f.Tensor(shape=(2, 3), dtype=np.float32),
                "double": np.float64,
                "flag": f.Scalar(np.bool_),
                "rows": f.Tensor(shape=(None, 2), dtype=np.int16),
                "packed": f.Tensor(shape=(2, 2), dtype=np.float64, encoding="bytes"),
                "image": f.Image(shape=(5, 4, 3)),
                "photo": f.Image(shape=(None, None, 1)),
                "label": f.ClassLabel(names=["cat", "dög", "sea lion"]),
                "text": f.Text(),
                "audio": f.Audio(),
                "nested": {"kind": f.ClassLabel(names=["even", "odd"])},
                "objects": f.Sequence({"box": f.BBoxFeature(), "class": f.ClassLabel(num_classes=2)}),
                "pair": f.Sequence(np.int64, length=2),
                "steps": f.Dataset({"reward": np.float32}),
                "words": f.Translation(["de", "en"]),
                "maybe": f.Tensor(shape=(), dtype=np.int64, optional=True),
                "hash": np.uint64,
                "zipped": f.Tensor(shape=(3,), dtype=np.int32, encoding="zlib"),
                "depth": f.Image(shape=(2, 2, 1), dtype=np.uint16),
                "lists": f.Sequence(f.Sequence(np.int64)),
            }
            return tfds.core.DatasetInfo(builder=self, features=f.FeaturesDict(features))

        def _split_generators(self, _):
            return {"train": self._generate_examples(range(8)), "test": self._generate_examples(range(8, 11))}

        def _generate_examples(self, numbers):
            return ((n, example(n)) for n in numbers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gcs_utils, "_is_gcs_disabled", True)
        toy = Toy(data_dir=tmp_path_factory.mktemp("tfds"))
        toy.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2)
        )
    return toy


@pytest.fixture
def folder(builder, tmp_path):
    return shutil.copytree(builder.data_dir, tmp_path / "toy")


def by_id(rows):
    return {int(row["id"]): row for row in rows}


@pytest.mark.parametrize("read", [tfr.Dataset, tfr.read_examples])
def test_values_types_and_shapes_are_those_that_tfds_gives(builder, folder, read):
    rows = by_id(read(folder, split="train"))
    assert sorted(rows) == list(range(8))
    names = ["id", "matrix", "double", "flag", "rows", "packed", "image", "photo", "label", "text", "audio"]
    names += ["nested/kind", "objects/box", "objects/class", "pair", "words/de", "words/en"]
    for n, theirs in by_id(builder.as_dataset(split="train")).items():
        for name in names:
            outer, _, inner = name.partition("/")
            expected = (theirs[outer][inner] if inner else theirs[outer]).numpy()
            np.testing.assert_array_equal(rows[n][name], expected, err_msg=name, strict=True)
        assert rows[n]["steps/reward"].tolist() == list(range(n + 1))
        assert rows[n]["maybe"] is None if n % 2 else rows[n]["maybe"].tolist() == [n]


def test_features_that_no_spec_decodes_keep_their_stored_form(folder):
    import zlib

    row = by_id(tfr.Dataset(folder, split="test"))[9]
    assert row["hash"].view(np.uint64) == 2**64 - 10
    assert np.frombuffer(zlib.decompress(row["zipped"]), np.int32).tolist() == [9, 9, 9]
    assert row["depth"].startswith(b"\x89PNG")
    assert row["lists/ragged_flat_values"].tolist() == [9, 1, 2]
    assert row["lists/ragged_row_lengths_0"].tolist() == [1, 2]


def test_a_feature_of_an_unknown_class_keeps_its_stored_form(folder):
    description = json.loads((folder / "features.json").read_text())
    features = description["featuresDict"]["features"]
    features["matrix"]["pythonClassName"] = "my_project.Matrix"
    features["image"] = {"pythonClassName": "tensorflow_datasets.core.features.new.New", "jsonFeature": {}}
    (folder / "features.json").write_text(json.dumps(description))

    row = by_id(tfr.Dataset(folder, split="test"))[9]
    assert row["matrix"].tolist() == example(9)["matrix"].ravel().tolist()
    assert row["image"].startswith(b"\x89PNG")
    assert row["packed"].shape == (2, 2)


def test_class_names(folder, path):
    expected = {"label": ["cat", "dög", "sea lion"], "nested/kind": ["even", "odd"]}
    assert tfr.Dataset(folder, split="test").class_names == tfr.class_names(folder, split="test") == expected
    tfr.write(path, {"label": [1]})
    assert tfr.Dataset(path).class_names == tfr.class_names(path) == {}


def test_a_split_must_be_chosen_and_a_given_schema_wins(folder):
    with pytest.raises(tfr.TFRecordError, match="split"):
        tfr.Dataset(folder)
    assert tfr.Dataset(folder, {"matrix": tfr.Fixed("float32", 6)}, split="test")[:]["matrix"].shape == (3, 6)
    assert tfr.read(folder, split="test", columns=["matrix"])["matrix"].shape == (3, 2, 3)


@pytest.mark.parametrize("text", ["{", "[]", '{"pythonClassName": 1}'])
def test_a_damaged_description_is_named(folder, text):
    (folder / "features.json").write_text(text)
    with pytest.raises(tfr.SchemaError, match=r"features\.json .* cannot be read"):
        tfr.Dataset(folder, split="test")
