"""Random access to record files as they are, an exact shuffle, and batches that can be resumed."""

from tfrcodec.dataset.batches import Batches
from tfrcodec.dataset.dataset import Dataset

__all__ = ["Batches", "Dataset"]
