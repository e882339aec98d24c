"""Numbered files that TensorFlow wrote, and what a dataset gives of them."""

import numpy as np

from tests import oracle


def numbered(path, numbers, compression=None, padding=0):
    """Write a record {"id": n} for each number, and return the file's bytes."""
    extra = {"padding": ("bytes", [bytes(padding)])} if padding else {}
    return oracle.write(path, [oracle.example({"id": ("int64", [n]), **extra}) for n in numbers], compression)


def ids(batches):
    return np.concatenate([np.empty(0, "int64"), *(batch["id"].numpy() for batch in batches)]).tolist()
