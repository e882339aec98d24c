"""What the report's page holds. test_report_browser.py shows that it works."""

import base64
import html
import io
import json
import re
import sys
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import damage, image_file
from tfrcodec.storage import resolve
from tfrcodec.stream import read_blocks
from tfrcodec.summary.sampling import Sampler


def page_of(source, schema=None, **options):
    page = io.BytesIO()
    tfr.report(source, page, schema, **options)
    return page.getvalue().decode()


def text_of(page, section):
    content = re.search(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", content)).split())


def images_of(page):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall(r';base64,([^"]*)"', page)]


def test_what_is_worth_knowing_is_pointed_out(write):
    usual = {"age": ("float32", [1]), "id": ("int64", [0]), "tags": ("bytes", [b"a"]), "v": ("int64", [3])}
    records = [
        usual | {"photo": ("bytes", [image_file("JPEG")])},
        usual
        | {"photo": ("bytes", [image_file("JPEG")]), "age": ("float32", [np.nan]), "tags": ("bytes", [])},
        usual | {"photo": ("bytes", [image_file("PNG")]), "id": ("bytes", [b"7"]), "tags": ("bytes", [b""])},
        usual | {"id": ("int64", [1])},
    ]
    assert text_of(page_of(write(records)), "worth-knowing") == (
        "Worth knowing The kind changes between records id int64 id bytes Not finite age 1 NaN "
        "Missing from some records photo 25% Empty lists tags 25% Empty strings tags 33.3% "
        "Always the same value v 3 Repeated images photo 1 repeat Mixed image formats photo JPEG (2), PNG (1)"
    )


def test_a_page_made_past_damage_says_so(numbered):
    damage(numbered, 14)
    with pytest.warns(tfr.DataLossWarning):
        page = page_of(numbered, on_corrupt="skip")
    assert "1 damaged part had to be skipped" in text_of(page, "worth-knowing")


def test_an_empty_source_gets_a_page(write):
    assert "There are no records" in text_of(page_of(write([])), "worth-knowing")


def test_the_page_depends_only_on_the_data_and_seed_and_names_no_folder(numbered, tmp_path):
    page = page_of(numbered)
    assert page == page_of(numbered, workers=3) != page_of(numbered, seed=1)
    assert "24 of 100 records, drawn at random" in text_of(page, "sample-records")
    assert tmp_path.name not in page
    assert "sample-records" not in page_of(numbered, samples=0)


def test_every_record_is_equally_likely_to_be_shown(write):
    (block,) = read_blocks(resolve(write([b"%d" % n for n in range(10)])))
    shown = Counter()
    for seed in range(1000):
        sampler = Sampler(3, seed)
        list(sampler.watch([block.slice(0, 5), block.slice(5, 6), block.slice(6, 10)]))
        assert [sample.block.payloads() for sample in sampler.samples()] == [
            [b"%d" % s.position] for s in sampler.samples()
        ]
        shown.update(sample.position for sample in sampler.samples())
    assert shown.total() == 3000
    assert all(250 < shown[position] < 350 for position in range(10))


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("GIF", "P"), ("WEBP", "RGB")]
)
def test_thumbnails_are_small_and_keep_the_colour(write, kind, mode):
    page = page_of(write([{"x": ("bytes", [image_file(kind, (900, 450), (255, 0, 0), mode)])}]))
    (image,) = images_of(page)
    assert image.size == (224, 112)
    assert image.getpixel((50, 50))[:3] == pytest.approx((255, 0, 0), abs=6)
    assert "900x450" in text_of(page, "images")


def test_a_photos_hidden_notes_stay_out_of_the_page(write):
    exif = Image.Exif()
    exif[270] = "my street"
    photo = image_file("JPEG", (300, 300), exif=exif, comment="my street")
    (image,) = images_of(page_of(write([{"x": ("bytes", [photo])}])))
    assert "my street" not in repr(image.info)


def test_a_broken_image_gets_a_placeholder(write):
    page = page_of(write([{"x": ("bytes", [image_file("PNG")[:60]])}, {"x": ("bytes", [image_file("PNG")])}]))
    assert len(images_of(page)) == 1
    assert "cannot be shown" in text_of(page, "images")


PIXELS = np.random.default_rng(0).integers(0, 256, (6, 24, 3), dtype=np.uint8)
RAW = ("bytes", [PIXELS.tobytes()])


@pytest.mark.parametrize(
    ("record", "schema", "shape", "is_guess"),
    [
        ({"x": RAW}, {"x": tfr.Raw("uint8", (6, 24, 3))}, (6, 24, 3), False),
        ({"x": ("bytes", [tf.io.serialize_tensor(PIXELS).numpy()])}, None, (6, 24, 3), False),
        ({"image_raw": RAW, "height": ("int64", [6]), "width": ("int64", [24])}, None, (6, 24, 3), True),
        ({"image": RAW}, None, (12, 12, 3), True),
    ],
    ids=["schema", "tensor", "height and width", "square"],
)
def test_arrays_are_shown_as_images_and_a_guessed_shape_says_so(write, record, schema, shape, is_guess):
    page = page_of(write([record]), schema)
    assert np.array_equal(images_of(page)[0], PIXELS.reshape(shape))
    assert ("guess" in text_of(page, "images")) == is_guess


def test_other_arrays_are_not_taken_for_images(write):
    record = {
        "audio": RAW,
        "image_embedding": ("float32", range(1024)),
        "image": ("bytes", [b"x" * 60 + b".jpg"]),
    }
    assert images_of(page_of(write([record]))) == []


def test_detection_boxes_are_drawn(write):
    box = {
        f"image/object/bbox/{side}": ("float32", [at, np.nan])
        for side, at in [("xmin", 0), ("xmax", 0.5), ("ymin", 0.5), ("ymax", 1)]
    }
    (image,) = images_of(
        page_of(write([{"image/encoded": ("bytes", [image_file("PNG", (41, 21), (0, 0, 0))]), **box}]))
    )
    assert image.getbbox() == (0, 10, 21, 21)


def test_sequences_are_described(write):
    frames = [("bytes", [image_file("PNG")])] * 3
    page = page_of(write([oracle.sequence_example({}, {"clip": frames})]))
    assert "clip bytes sequence 3 steps of 1 100% PNG" in text_of(page, "schema")
    assert len(images_of(page)) == 1


def test_without_pillow_the_page_is_made_and_the_extra_is_named(run, write, tmp_path, monkeypatch):
    path = write([{"x": ("bytes", [image_file("PNG")])}])
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert "[image]" in run("report", path, "-o", "page.html").err
    assert "no thumbnails" in text_of((tmp_path / "page.html").read_text("utf-8"), "images")


def test_the_function_never_replaces_its_source(numbered):
    with pytest.raises(tfr.TFRecordError, match="its own source"):
        tfr.report(numbered, numbered)
    assert len(oracle.read(numbered)) == 100


def test_the_schema_file_is_an_input_too(run, numbered):
    tfr.save_schema({"n": tfr.Fixed("int64")}, "schema.json")
    assert (
        "is an input"
        in run("report", numbered, "--schema", "schema.json", "-o", "schema.json", "-f", status=2).err
    )


def test_a_tfds_folder_gives_its_schema_and_class_names(run, write, tmp_path):
    own = "tensorflow_datasets.core.features."
    features = {
        "label": {
            "pythonClassName": own + "class_label_feature.ClassLabel",
            "classLabel": {"numClasses": "2"},
        },
        "image": {
            "pythonClassName": own + "image_feature.Image",
            "image": {"dtype": "uint8", "shape": {"dimensions": ["48", "64", "3"]}},
        },
    }
    info = {"name": "pets", "fileFormat": "tfrecord", "splits": [{"name": "train", "shardLengths": ["1"]}]}
    (tmp_path / "features.json").write_text(
        json.dumps(
            {"pythonClassName": own + "features_dict.FeaturesDict", "featuresDict": {"features": features}}
        )
    )
    (tmp_path / "dataset_info.json").write_text(json.dumps(info))
    (tmp_path / "label.labels.txt").write_text("cat\ndog\n")
    write(
        [{"label": ("int64", [1]), "image": ("bytes", [image_file("PNG")])}],
        "pets-train.tfrecord-00000-of-00001",
    )
    page = page_of(tmp_path)
    assert text_of(page, "images").endswith(" dog")
    assert "1 dog 100%" in text_of(page, "distributions")
    assert "tfr.Image((48, 64, 3))" in run("schema", ".", "--split", "train").out
