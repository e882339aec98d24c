"""Read float vectors in shuffled batches, with a default for a record that lacks its data."""

import argparse
from pathlib import Path

import numpy as np

import tfrcodec as tfr

SCHEMA = {"data": tfr.Fixed("float32", (100,), default=0.0), "label": tfr.Fixed("float32", (2,))}


def make_vectors(path):
    rng = np.random.default_rng(0)
    with tfr.Writer(path, SCHEMA) as writer:
        writer.write_batch({"data": rng.normal(size=(99, 100)), "label": np.eye(2)[rng.integers(2, size=99)]})
        writer.write({"label": [0.5, 0.5]})
    print(f"Wrote 100 records to {path}; the last has no data")
    return path


def read_back(source, batch_size):
    import tfrcodec.tf

    batches = tfrcodec.tf.dataset(source, SCHEMA, batch_size=batch_size, shuffle=True, seed=0, label="label")
    records = 0
    for number, (data, labels) in enumerate(batches):
        if number == 0:
            print(f"A batch: data {data.shape}, label {labels.shape}")
        for label in labels[~data.numpy().any(axis=1)]:
            print(f"Batch {number} has a record of {data.shape[1]} zeros, with the label {label.numpy()}")
        records += len(data)
    print(f"Read {records} records")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", help="your own files, with 100 floats in 'data' and 2 in 'label'")
    parser.add_argument("--batch-size", type=int, default=10)
    parser.add_argument("--out", type=Path, default="example-output/float_vectors")
    args = parser.parse_args()
    read_back(args.records or make_vectors(args.out / "vectors.tfrecord"), args.batch_size)
