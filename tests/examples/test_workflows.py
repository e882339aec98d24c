"""Run each TensorFlow example as a user would, and check what it learned or read back."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from sklearn.datasets import load_digits, load_sample_images

import tfrcodec as tfr

EXAMPLES = Path(__file__).parents[2] / "examples"

# Runs a script, and fails if it writes a record file after it has imported TensorFlow.
LAUNCHER = """
import runpy, sys

def watch(event, args):
    if event == "os.rename" and ".tfrecord" in str(args[1]):
        assert "tensorflow" not in sys.modules, "TensorFlow was imported before the data was written"

sys.addaudithook(watch)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def run(tmp_path):
    """Run an example in an empty folder. Gives what it printed, and the folder of its output."""

    def run(name, *options):
        command = [sys.executable, "-c", LAUNCHER, EXAMPLES / f"{name}.py", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout, tmp_path / "example-output" / name

    return run


def figures(label, printed):
    return [float(found) for found in re.findall(rf"{label} ([\d.]+)", printed)]


def test_logistic_regression_separates_the_classes(run):
    printed, out = run("logistic_regression")
    assert figures("Accuracy:", printed)[0] > 0.9
    assert printed.count("32/32") == 10
    assert tfr.read(out / "points.tfrecord")["data"].shape == (1000, 2)
    assert PIL.Image.open(out / "points.png").convert("L").getextrema()[0] < 255


def test_the_cnn_learns_the_digits_of_scikit_learn(run):
    printed, out = run("mnist_cnn")
    assert figures("Test accuracy:", printed)[0] > 0.95
    assert "padded by 4 rows: (50, 12, 8, 1)" in printed
    assert [tfr.count(out / f"{name}.tfrecord") for name in ("train", "validation", "test")] == [
        1310,
        231,
        256,
    ]
    stored = next(tfr.read_examples(out / "train.tfrecord"))
    assert (len(stored["image"][0]), stored["shape"].tolist()) == (8 * 8 * 4, [8, 8, 1])
    assert sorted(stored["label"]) == [0.0] * 9 + [1.0]
    assert (out / "best.keras").exists()
    assert list(out.glob("logs/validation/events.out.tfevents.*"))


def test_the_cnn_learns_mnist_from_idx_files(run, samples):
    [images] = (samples / "mnist").glob("*images*")
    printed, _ = run("mnist_cnn", "--images", images, "--epochs", "2")
    assert figures("Test accuracy:", printed)[0] > 0.9
    assert "(50, 32, 28, 1)" in printed


def test_the_convnet_improves_as_it_goes(run):
    printed, out = run("arrays_to_convnet")
    losses, accuracies = figures("loss", printed), figures("accuracy", printed)
    assert losses[-1] < losses[0] / 10
    assert accuracies[0] < 0.5 < 0.95 < accuracies[-1]
    assert len(list(out.iterdir())) == 4
    np.testing.assert_array_equal(tfr.read(out)["label"], load_digits().target)


def test_the_convnet_takes_your_own_arrays(run, tmp_path):
    labels = np.arange(300) % 3
    np.savez(
        tmp_path / "own.npz",
        images=np.eye(3, dtype="float32")[labels][:, None, None] * np.ones((12, 12, 1)),
        labels=labels,
    )
    printed, _ = run("arrays_to_convnet", "--npz", "own.npz", "--steps", "30")
    assert figures("accuracy", printed)[-1] == 1


def picture(out):
    return np.asarray(PIL.Image.open(out / "cifar.png"))[::4, ::4]


def test_csv_photos_and_cifar_come_back_typed(run):
    printed, out = run("csv_images_cifar")
    assert "tree: string (3,) [b'oak' b'birch' b'unknown']" in printed
    assert "age: int64 (3,) [36 -1 52]" in printed
    assert "height: float32 (3,) [16.5   8.25  0.  ]" in printed
    assert "image: uint8 (4, 256, 256, 3)" in printed
    photo = PIL.Image.fromarray(load_sample_images().images[0][:, :427]).resize((32, 32))
    np.testing.assert_array_equal(picture(out)[:, :32], photo)


def test_the_converters_take_your_own_files(run, samples, tmp_path):
    (tmp_path / "own.csv").write_text("x,y\n1,\n2,5\n")
    cifar = samples / "cifar10_repacked_128.bin"
    options = ["--csv", "own.csv", "--default", "y", "7", "--images", samples / "jpeg", "--cifar", cifar]
    printed, out = run("csv_images_cifar", *options)
    assert "y: int64 (2,) [7 5]" in printed
    assert "photos.tfrecord, 20 records" in printed
    assert "image: uint8 (16, 256, 256, 3)" in printed
    planes = np.fromfile(cifar, "uint8").reshape(128, 3073)[:16, 1:].reshape(16, 3, 32, 32)
    np.testing.assert_array_equal(picture(out), np.hstack(planes.transpose(0, 2, 3, 1)))


def test_the_record_without_data_is_filled_with_zeros(run):
    printed, out = run("float_vectors")
    assert "data (10, 100), label (10, 2)" in printed
    assert re.findall(r"a record of 100 zeros, with the label (.*)", printed) == ["[0.5 0.5]"]
    assert "Read 100 records" in printed
    assert list(list(tfr.read_examples(out / "vectors.tfrecord"))[-1]) == ["label"]
