"""Image folders: labels, order, untouched bytes, and the images that people really have."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrcodec as tfr
from tfrcodec import convert


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (8, 6), "red")).save(path, **options)
    return path


def pixels_of(path):
    return [tf.io.decode_image(encoded).numpy() for encoded in tfr.read(path)["image"]]


def test_photos_are_copied_untouched_with_their_labels(samples, path, stored):
    result = convert.from_images(samples / "jpeg", path)
    assert result.records == 20 and result.classes == sorted(
        entry.name for entry in (samples / "jpeg").iterdir()
    )
    for record in stored(path):
        values = {name: value for name, (_, [value]) in record.items()}
        original = samples / "jpeg" / values["filename"].decode()
        assert values["image"] == original.read_bytes()
        assert result.classes[values["label"]] == values["label_name"].decode() == original.parent.name
        assert [values["height"], values["width"]] == tf.image.extract_jpeg_shape(values["image"])[
            :2
        ].numpy().tolist()


def test_the_order_is_shuffled_by_the_seed_alone(folder, path):
    for number in range(300):
        save(folder / "abc"[number // 100] / f"{number}.png")

    def written(**options):
        convert.from_images(folder, path, **options)
        return path.read_bytes()

    assert written(seed=1) != written(workers=1) == written(seed=0, workers=3)
    assert set(tfr.read(path)["label"][:30].tolist()) == {0, 1, 2}
    assert len(set(tfr.read(path)["filename"])) == 300


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("grey.JPG", Image.new("L", (9, 7), 100), (100, 100, 100)),
        ("cmyk.JPEG", Image.new("CMYK", (9, 7), (0, 255, 255, 0)), (255, 0, 0)),
        ("clear.PNG", Image.new("RGBA", (9, 7), (0, 0, 0, 0)), (255, 255, 255)),
        ("half.png", Image.new("LA", (9, 7), (0, 128)), (127, 127, 127)),
        ("palette.gif", Image.new("RGB", (9, 7), "blue").convert("P"), (0, 0, 255)),
        ("deep.png", Image.fromarray(np.full((7, 9), 0x8000, np.uint16)), (128, 128, 128)),
        ("scan.tif", Image.new("1", (9, 7), 1), (255, 255, 255)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_resize_gives_rgb_of_that_size(folder, path, name, image, colour):
    save(folder / "a" / name, image)
    convert.from_images(folder, path, resize=(4, 5))
    [pixels] = pixels_of(path)
    assert pixels.shape == (4, 5, 3) and np.abs(pixels - np.array(colour)).max() <= 3


def test_a_resize_turns_a_photo_upright(folder, path):
    image, exif = Image.new("RGB", (64, 32)), Image.Exif()
    image.paste("white", (0, 0, 32, 32))
    exif[0x0112] = 6  # the stored left side is the top
    original = save(folder / "a" / "turned.jpg", image, exif=exif).read_bytes()
    assert "EXIF" in convert.from_images(folder, path).notes[0]
    assert tfr.read(path)["image"][0] == original
    convert.from_images(folder, path, resize=16)
    [pixels] = pixels_of(path)
    assert pixels[:4].min() > 240 and pixels[-4:].max() < 15
    assert not Image.open(io.BytesIO(tfr.read(path)["image"][0])).getexif()


def test_crop_keeps_the_centre(folder, path):
    image = Image.new("RGB", (90, 10))
    image.paste("white", (30, 0, 60, 10))
    save(folder / "wide.png", image)
    convert.from_images(folder, path, resize=5, crop=True)
    assert pixels_of(path)[0].min() == 255
    assert "label" not in tfr.read(path)


def test_stray_files_are_passed_over_and_counted(folder, path):
    for name in ("cat/1.jpg", "cat/more/2.jpg", "dog/3.jpg", "preview.png", ".ipynb_checkpoints/4.jpg"):
        save(folder / name)
    for name in ("README.md", "cat/Thumbs.db", "dog/._3.jpg"):
        (folder / name).write_text("no image")
    (folder / "cat" / "loop").symlink_to(folder)
    result = convert.from_images(folder, path)
    assert (result.records, result.classes) == (3, ["cat", "dog"])
    assert "4 stray files" in result.notes[0]


@pytest.mark.parametrize("resize", [None, 8])
@pytest.mark.parametrize("name", ["bad.jpg", "bad.png"])
@pytest.mark.parametrize("keep", [0, 0.7])
def test_a_broken_image_is_named(folder, path, name, keep, resize):
    save(folder / "a" / "good.jpg")
    bad = save(
        folder / "a" / name, Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8))
    )
    bad.write_bytes(bad.read_bytes()[: int(keep * bad.stat().st_size)])
    with pytest.raises(tfr.TFRecordError, match=f"{name}.*broken"):
        convert.from_images(folder, path, resize=resize)
    assert not path.exists()
    result = convert.from_images(folder, path, resize=resize, skip_broken=True)
    assert result.records == 1 and name in result.notes[0]


def test_given_classes_keep_labels_alike_across_splits(folder, path):
    save(folder / "val" / "dog" / "1.jpg")
    with pytest.raises(tfr.TFRecordError, match="splits"):
        convert.from_images(folder, path)
    convert.from_images(folder / "val", path, classes=["cat", "dog"])
    assert tfr.read(path)["label"].tolist() == [1]
    with pytest.raises(tfr.TFRecordError, match="'dog' is not among"):
        convert.from_images(folder / "val", path, classes=["cat"])


@pytest.mark.parametrize("mode", ["F", "I"])
def test_pixels_with_no_set_range_are_refused_and_not_made_black(tmp_path, path, mode):
    Image.new(mode, (4, 4), 1).save(tmp_path / "depth.tif")
    with pytest.raises(tfr.TFRecordError, match=r"depth\.tif.*no set range"):
        convert.from_images(tmp_path, path, resize=2)
