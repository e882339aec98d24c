import json
from typing import NamedTuple

import pytest

from tests import oracle
from tfrcodec.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and require the exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TFRCODEC_TRACEBACK", raising=False)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        assert "TRACEBACK" not in outcome.err.upper()
        return outcome

    return run


@pytest.fixture
def write(tmp_path):
    """Have TensorFlow write records, given as the oracle's dicts or as payloads."""

    def write(records, name="data.tfrecord", compression=None):
        payloads = [record if isinstance(record, bytes) else oracle.example(record) for record in records]
        oracle.write(tmp_path / name, payloads, compression)
        return tmp_path / name

    return write


@pytest.fixture
def numbered(write):
    """A file of 100 records, each with its number."""
    return write([{"n": ("int64", [n])} for n in range(100)])
