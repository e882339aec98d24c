"""Write points of two classes to a TFRecord file, and train logistic regression from it."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_classification

import tfrcodec as tfr


def make_points(path):
    points, labels = make_classification(
        1000, n_features=2, n_redundant=0, n_clusters_per_class=1, class_sep=1.5, random_state=0
    )
    print(f"Wrote {tfr.write(path, {'data': points, 'label': labels})} points to {path}")
    return path


def plot(source, path):
    columns = tfr.read(source, columns=["data", "label"])
    figure = Figure()
    figure.subplots().scatter(*columns["data"].T[:2], c=columns["label"], s=8, cmap="coolwarm")
    figure.savefig(path)
    print(f"Saved a scatter plot to {path}")


def train(source, epochs):
    import keras

    import tfrcodec.tf

    keras.utils.set_random_seed(0)
    batches = tfrcodec.tf.dataset(
        source, batch_size=32, shuffle=True, seed=0, columns=["data"], label="label"
    )
    model = keras.Sequential([keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.SGD(0.1), "binary_crossentropy", metrics=["accuracy"])
    model.fit(batches, epochs=epochs, shuffle=False, verbose=2)
    weights, bias = model.get_weights()
    print(f"Weights: {np.round(weights.ravel(), 2)}, bias: {bias[0]:.2f}")
    print(f"Accuracy: {model.evaluate(batches, verbose=0)[1]:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", help="your own files, with a float list 'data' and a 'label' of 0 or 1")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default="example-output/logistic_regression")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    source = args.records or make_points(args.out / "points.tfrecord")
    plot(source, args.out / "points.png")
    train(source, args.epochs)
