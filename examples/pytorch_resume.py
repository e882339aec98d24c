"""Train a PyTorch model from TFRecords, stop within an epoch, resume, and get an unbroken run's weights.

pip install ".[torch]"
python examples/pytorch_resume.py
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

import tfrcodec as tfr
from tfrcodec.torch import Loader

EPOCHS = 3


def write_rings(path: Path) -> None:
    """Write 4,000 noisy points on three rings, labelled by ring."""
    rng = np.random.default_rng(0)
    ring, angle = rng.integers(0, 3, 4000), rng.uniform(0, 2 * np.pi, 4000)
    radius = ring + rng.normal(0.5, 0.1, 4000)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).astype(np.float32)
    tfr.write(path, {"point": points, "ring": ring}, shards=4)


def train(data: Path, checkpoint: Path, stop_after: int | None = None, workers: int = 0) -> torch.nn.Module:
    """Train from `checkpoint` if it exists. After `stop_after` steps, save it and stop."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(2, 64), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(64, 3)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    loader = Loader(data, batch_size=64, shuffle=True, seed=0, label="ring", num_workers=workers)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}

    if checkpoint.exists():
        saved = torch.load(checkpoint)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        torch.set_rng_state(saved["dropout"])
        print(f"resumed at epoch {saved['loader']['epoch']}, step {saved['loader']['step']}")

    steps = 0
    for _ in range(loader.epoch, EPOCHS):
        for points, rings in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(points), rings).backward()
            optimizer.step()
            steps += 1
            if steps == stop_after:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save(states | {"dropout": torch.get_rng_state()}, checkpoint)
                print(f"stopped after {steps} steps")
                return model
    return model


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        data, checkpoint = Path(name, "rings"), Path(name, "checkpoint.pt")
        write_rings(data / "train.tfrecord")

        unbroken = train(data, checkpoint)
        train(data, checkpoint, stop_after=100)
        resumed = train(data, checkpoint, workers=2)  # the number of workers is free to change

        if not all(map(torch.equal, unbroken.parameters(), resumed.parameters())):
            raise SystemExit("the resumed run ended with other weights")
        everything = tfr.read(data)
        guesses = resumed.eval()(torch.from_numpy(everything["point"])).argmax(dim=1).numpy()
        print(f"same weights as the unbroken run; accuracy {np.mean(guesses == everything['ring']):.1%}")


if __name__ == "__main__":
    main()
