import pytest

import tfrcodec as tfr
from tests import oracle


@pytest.fixture
def stored():
    """The records in a source, as TensorFlow's protobuf classes see them."""
    return lambda source: [oracle.parse(payload) for payload in tfr.read_records(source)]


@pytest.fixture
def small_chunks(monkeypatch):
    """Text is read in chunks of a few lines, so that a small file has many."""
    monkeypatch.setattr("tfrcodec.convert.csv_layout.CHUNK_SIZE", 200)
    monkeypatch.setattr("tfrcodec.convert.jsonl_in._CHUNK_SIZE", 200)
