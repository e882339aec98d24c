import os
from itertools import count

import pytest

import tfrcodec as tfr
from tests.dataset import data
from tfrcodec.dataset import records


@pytest.fixture
def ds(path):
    """100 numbered records of unequal size."""
    return tfr.Dataset(data.write(path, range(100)))


@pytest.fixture(params=["as chosen", "plain reads", "one read each"])
def each_way_to_read(request, monkeypatch):
    """Make small files take each of the paths that the size of the data chooses between."""
    if request.param == "plain reads":
        monkeypatch.setattr(records, "can_map", lambda *_: False)
        if hasattr(os, "posix_fadvise"):  # as from a cold cache
            monkeypatch.setattr(records, "blocks_read", count().__next__)
    if request.param == "one read each":
        monkeypatch.setattr(records, "_LARGE_RECORD", 1)
