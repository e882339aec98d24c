"""Write arrays to shards in one call, and train a convnet on endless, prefetched batches of them."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import tfrcodec as tfr


def load(npz):
    """Return images as (n, height, width, channels), and labels."""
    if npz:
        with np.load(npz) as arrays:
            images, labels = arrays["images"], arrays["labels"]
    else:
        digits = load_digits()
        images, labels = digits.images.astype("uint8"), digits.target
    return images.reshape(*images.shape[:3], -1), labels.reshape(-1)


def train(source, schema, classes, brightest, steps, device):
    import keras

    import tfrcodec.tf

    batches = tfrcodec.tf.dataset(
        source, schema, batch_size=128, shuffle=True, seed=0, epochs=None, label="label", device=device
    )
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input(schema["image"].shape),
            keras.layers.Rescaling(1 / brightest),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(64, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(128, "relu"),
            keras.layers.Dropout(0.25),
            keras.layers.Dense(classes, "softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy", metrics=["accuracy"])
    for step, (images, labels) in zip(range(1, steps + 1), batches):
        model.reset_metrics()
        loss, accuracy = model.train_on_batch(images, labels)
        if step % 50 == 0 or step in (1, steps):
            print(f"Step {step}: loss {loss:.3f}, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npz", help="your own arrays 'images' and 'labels', saved with numpy.savez")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--device", help="where to prefetch to, such as /gpu:0")
    parser.add_argument("--out", type=Path, default="example-output/arrays_to_convnet")
    args = parser.parse_args()

    images, labels = load(args.npz)
    schema = {"image": tfr.Raw(images.dtype, images.shape[1:]), "label": tfr.Fixed("int64")}
    count = tfr.write(args.out / "train.tfrecord", {"image": images, "label": labels}, schema, shards=4)
    print(f"Wrote {count} images to 4 shards in {args.out}")
    train(args.out / "train*", schema, int(labels.max()) + 1, float(images.max()), args.steps, args.device)
