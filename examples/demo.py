"""Write scikit-learn's handwritten digits to a TFRecord file and read them back, with no TensorFlow."""

import sys
import tempfile
import timeit
from collections import deque
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import tfrcodec as tfr

NAMES = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])
SCHEMA = {"image": tfr.Raw("uint8", (8, 8)), "label": tfr.Fixed("int64"), "name": tfr.Fixed("str")}
COPIES = 200  # one copy of the digits is too little to time


def round_trip(path, digits):
    count = tfr.write(path, digits, SCHEMA)
    print(f"Wrote {count:,} handwritten digits to {path.name} ({path.stat().st_size:,} bytes).")
    columns = tfr.read(path, SCHEMA)
    for name, written in digits.items():
        np.testing.assert_array_equal(columns[name].tolist(), written)
    print("Read them back: every value is equal.")


def show_schema(path):
    print(f"\n{'feature':<10}{'as the file tells it':<24}as we declare it")
    for name, spec in tfr.infer_schema(path).items():
        print(f"{name:<10}{spec!r:<24}{SCHEMA[name]!r}")


def show_records(path):
    batch = next(iter(tfr.read_batches(path, SCHEMA, batch_size=4)))
    print("\nThe first records:")
    for line in batch["image"].transpose(1, 0, 2):
        print("  ".join("".join(" .:+#"[ink // 4] * 2 for ink in pixels) for pixels in line).rstrip())
    print("  ".join(f"{label} ({name})".center(16) for label, name in zip(batch["label"], batch["name"])))


def show_speed(path, digits):
    many = {name: np.concatenate([column] * COPIES) for name, column in digits.items()}
    count = len(many["label"])
    print(f"\nSpeed on {count:,} records, with every checksum (the best of three runs):")
    jobs = {
        "write": lambda: tfr.write(path, many, SCHEMA),
        "read_batches": lambda: deque(tfr.read_batches(path, SCHEMA), maxlen=0),
    }
    for name, job in jobs.items():
        seconds = min(timeit.repeat(job, number=1, repeat=3))
        print(
            f"{name:<14}{count / seconds:>12,.0f} records/s{path.stat().st_size / seconds / 1e6:>8,.0f} MB/s"
        )


def main():
    bundle = load_digits()
    digits = {"image": bundle.images.astype("uint8"), "label": bundle.target, "name": NAMES[bundle.target]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "digits.tfrecord"
        round_trip(path, digits)
        show_schema(path)
        show_records(path)
        show_speed(path, digits)
    print(f"\nTensorFlow was {'' if 'tensorflow' in sys.modules else 'not '}imported.")


if __name__ == "__main__":
    main()
