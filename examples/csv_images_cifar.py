"""Convert a CSV file, a folder of JPEGs and CIFAR-10 batches to TFRecords, and read typed batches back."""

import argparse
from pathlib import Path

import numpy as np
import PIL.Image
from sklearn.datasets import load_sample_images

import tfrcodec as tfr
from tfrcodec import convert

CSV = "tree,age,height\noak,36,16.5\nbirch,,8.25\n,52,\n"
DEFAULTS = {"tree": "unknown", "age": -1, "height": 0.0}


def make_inputs(folder):
    """Make stand-ins for your own data from scikit-learn's two photos. Return their paths by option."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "trees.csv").write_text(CSV)
    with open(folder / "data_batch_1.bin", "wb") as cifar:
        for label, (name, pixels) in enumerate(zip(["china", "flower"], load_sample_images().images)):
            (folder / "photos" / name).mkdir(parents=True, exist_ok=True)
            for side, part in [("left", pixels[:, :427]), ("right", pixels[:, -427:])]:
                photo = PIL.Image.fromarray(part)
                photo.save(folder / "photos" / name / f"{side}.jpg")
                # CIFAR is planar: a label, then all of red, all of green and all of blue.
                cifar.write(bytes([label]) + np.asarray(photo.resize((32, 32))).transpose(2, 0, 1).tobytes())
    return folder / "trees.csv", folder / "photos", folder / "data_batch_1.bin"


def first_batch(path, schema=None):
    import tfrcodec.tf

    batch = next(iter(tfrcodec.tf.dataset(path, schema, batch_size=16)))
    print(f"{path.name}, {tfr.count(path)} records. The first batch:")
    for name, values in batch.items():
        shown = values.numpy() if values.shape.rank == 1 else ""
        print(f"  {name}: {values.dtype.name} {values.shape} {shown}")
    return batch


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", help="your own CSV file, with a header")
    parser.add_argument("--default", nargs=2, action="append", default=[], metavar=("COLUMN", "VALUE"))
    parser.add_argument("--images", help="your own folder, with a folder of JPEGs for each class")
    parser.add_argument("--cifar", help="a CIFAR-10 binary batch, or a pattern such as 'data_batch_*.bin'")
    parser.add_argument("--out", type=Path, default="example-output/csv_images_cifar")
    args = parser.parse_args()
    csv, photos, cifar = make_inputs(args.out / "inputs")

    defaults = ({} if args.csv else DEFAULTS) | dict(args.default)
    convert.from_csv(args.csv or csv, args.out / "table.tfrecord", defaults=defaults)
    convert.from_images(args.images or photos, args.out / "photos.tfrecord", resize=(256, 256))
    convert.from_cifar10(args.cifar or cifar, args.out / "cifar.tfrecord")

    label = tfr.Fixed("int64")
    first_batch(args.out / "table.tfrecord")
    first_batch(args.out / "photos.tfrecord", {"image": tfr.Image((256, 256, 3)), "label": label})
    batch = first_batch(args.out / "cifar.tfrecord", {"image": tfr.Raw("uint8", (32, 32, 3)), "label": label})

    strip = np.hstack(batch["image"].numpy()).repeat(4, axis=0).repeat(4, axis=1)
    PIL.Image.fromarray(strip).save(args.out / "cifar.png")
    print(f"Saved the CIFAR batch as a picture, {args.out / 'cifar.png'}")
