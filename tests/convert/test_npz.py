"""NPZ goes both ways, and is never unpickled."""

import numpy as np
import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert


@pytest.fixture
def npz(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrcodec.convert.npz_in.BATCH_BYTES", 100)
    return tmp_path / "data.npz"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
def test_each_row_is_a_record(npz, path, stored, save, order):
    x = np.arange(40, dtype=">f4").reshape(10, 2, 2).copy(order)
    save(npz, x=x, y=np.arange(10, dtype="uint8"), name=np.array(["é", "bc"] * 5))
    assert convert.from_npz(npz, path).records == 10
    names = [b"\xc3\xa9", b"bc"] * 5
    assert stored(path) == [
        {"x": floats(*range(4 * n, 4 * n + 4)), "y": ints(n), "name": strings(names[n])} for n in range(10)
    ]


def test_a_schema_may_name_only_some_arrays(npz, path, stored):
    np.savez(npz, x=np.uint8([[1, 2]]), y=[3])
    convert.from_npz(npz, path, {"x": tfr.Raw("uint8", (2,))})
    assert stored(path) == [{"x": strings(b"\1\2"), "y": ints(3)}]


def test_numpy_loads_the_export_without_pickles(npz, path):
    records = [
        {"x": floats(1, 2), "s": strings(b"ab"), "r": ints(1, 2), "b": strings(b"\xff\0")},
        {"x": floats(3, 4), "s": strings(b""), "b": strings(b"")},
    ]
    oracle.write(path, map(oracle.example, records))
    convert.to_npz(path, npz)
    with np.load(npz, allow_pickle=False) as arrays:
        assert {name: arrays[name].tolist() for name in arrays} == {
            "x": [[1, 2], [3, 4]],
            "s": ["ab", ""],
            "r.lengths": [2, -1],
            "r.values": [1, 2],
            "b.sizes": [2, 0],
            "b.bytes": [255, 0],
        }


def test_lists_bytes_and_feature_lists_come_back(npz, path):
    payloads = [
        oracle.sequence_example(
            {
                "a/b": strings(*[b"\xff\0"] * (n % 3)),
                "words": strings(*[b"w"] * n),
                "long": strings(b"x" * 300),
            }
            | ({"f": floats(n)} if n % 2 else {}),
            {"steps": [ints(*range(k)) for k in range(n)], "pairs": [strings(b"a", b"\0")] * n},
        )
        for n in range(9)
    ]
    original = oracle.write(path, payloads)
    convert.to_npz(path, npz)
    convert.from_npz(npz, path)
    assert path.read_bytes() == original


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_an_array_of_objects_is_refused_unread(npz, path, tmp_path):
    np.savez(npz, bad=np.array([Touches(tmp_path / "unpickled")]), good=[1])
    with pytest.raises(tfr.SchemaError, match=r"data.npz, feature 'bad'"):
        convert.from_npz(npz, path)
    assert convert.from_npz(npz, path, columns=["good"]).records == 1
    assert not (tmp_path / "unpickled").exists()


def test_arrays_of_different_lengths_are_listed(npz, path):
    np.savez(npz, x_train=np.zeros(6), x_test=np.zeros(2))
    with pytest.raises(tfr.SchemaError, match=r"'x_test' has 2, 'x_train' has 6.*columns="):
        convert.from_npz(npz, path)


def test_damage_is_an_error(npz, path):
    np.savez(npz, x=np.full(100, 7))
    whole = npz.read_bytes()
    for damaged in (whole[:-30], whole[:500] + b"\1" + whole[501:], b"", whole.replace(b"(100,)", b"(999,)")):
        npz.write_bytes(damaged)
        with pytest.raises(tfr.TFRecordError, match=r"data.npz.*NPZ"):
            convert.from_npz(npz, path)
    assert not path.exists()


def test_a_name_cannot_lead_out_of_the_archive(npz, path):
    tfr.write(path, {"../x": [1]})
    with pytest.raises(tfr.SchemaError, match="unsafe"):
        convert.to_npz(path, npz)
