"""Store digits as raw float32 bytes, train a CNN with validation, and test the best checkpoint."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import tfrcodec as tfr
from tfrcodec import convert

BATCH_SIZE = 50
LABEL = tfr.Fixed("float32", (10,))


def load(idx_images, scratch):
    """Return images scaled to 0..1, and labels: those of an IDX file, or scikit-learn's."""
    if idx_images is None:
        digits = load_digits()
        return digits.images / 16, digits.target
    convert.from_mnist(idx_images, scratch)
    columns = tfr.read(scratch, {"image": tfr.Raw("uint8", (28, 28)), "label": tfr.Fixed("int64")})
    scratch.unlink()
    return columns["image"] / np.float32(255), columns["label"]


def write(path, images, labels):
    images = images.astype("float32")[..., None]
    shape = images.shape[1:]
    columns = {"image": images, "shape": np.tile(shape, (len(images), 1)), "label": np.eye(10)[labels]}
    schema = {"image": tfr.Raw("float32", shape), "shape": tfr.Fixed("int64", (3,)), "label": LABEL}
    print(f"Wrote {tfr.write(path, columns, schema)} digits to {path}")


def write_splits(out, idx_images, idx_test_images):
    images, labels = load(idx_images, out / "idx.tfrecord")
    order = np.random.default_rng(0).permutation(len(images))
    if idx_test_images:
        write(out / "test.tfrecord", *load(idx_test_images, out / "idx.tfrecord"))
    else:
        test, order = np.split(order, [len(order) // 7])
        write(out / "test.tfrecord", images[test], labels[test])
    for name, rows in zip(["train", "validation"], np.split(order, [round(0.85 * len(order))])):
        write(out / f"{name}.tfrecord", images[rows], labels[rows])


def train_and_test(out, epochs, steps):
    import keras

    from tfrcodec.tf import dataset

    def batches(name, image, **options):
        schema = {"image": image, "label": LABEL}
        return dataset(out / f"{name}.tfrecord", schema, batch_size=BATCH_SIZE, label="label", **options)

    # The file tells the size of its images.
    height, width, channels = next(tfr.read_examples(out / "train.tfrecord"))["shape"].tolist()
    image = tfr.Raw("float32", (height, width, channels))

    # Declared with a height that may vary, images can be padded to a common one.
    padded = batches("train", tfr.Raw("float32", (None, width, channels)), pad={"image": height + 4})
    print(f"A batch padded by 4 rows: {next(iter(padded))[0].shape}")

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(image.shape),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(10, "softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.005), "categorical_crossentropy", metrics=["accuracy"])
    checkpoint = out / "best.keras"
    model.fit(
        batches("train", image, shuffle=True, seed=0, epochs=None),
        epochs=epochs,
        steps_per_epoch=steps,
        validation_data=batches("validation", image),
        callbacks=[
            keras.callbacks.ModelCheckpoint(checkpoint, save_best_only=True),
            keras.callbacks.TensorBoard(out / "logs"),
        ],
        shuffle=False,
        verbose=2,
    )
    restored = keras.models.load_model(checkpoint)
    print(f"Restored {checkpoint}. For the curves, run: tensorboard --logdir {out / 'logs'}")
    print(f"Test accuracy: {restored.evaluate(batches('test', image), verbose=0)[1]:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", help="such as train-images-idx3-ubyte.gz, with its labels file beside it")
    parser.add_argument("--test-images", help="likewise; without it, a seventh of the digits is held out")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--steps", type=int, default=100, help="batches between validations")
    parser.add_argument("--out", type=Path, default="example-output/mnist_cnn")
    args = parser.parse_args()
    if args.test_images and not args.images:
        parser.error("--test-images needs --images")
    write_splits(args.out, args.images, args.test_images)
    train_and_test(args.out, args.epochs, args.steps)
