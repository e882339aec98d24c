import pickle

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.core.wire import ints, strings

WORDS = [b"ab", b"", b"c\0", b"\xff"]
LISTS = [[1, 2], [], None, [3]]
WORD_LISTS = [[b"a", b""], [], None, [b"\0"]]
PAIRS = [[b"a", b"b"], [b"", b"c\0"], [b"d", b"e"], [b"f", b"g"]]
STEPS = [[[1], [2, 3]], [], None, [[]]]


def records(make, lists):
    return [{} if values is None else {"a": make(*values)} for values in lists]


def parsed(payloads):
    return tfr.parse_examples(payloads)["a"]


PAYLOADS = {
    "bytes": (WORDS, [wire.example({"a": strings(word)}) for word in WORDS]),
    "bytes pairs": (PAIRS, [wire.example(record) for record in records(strings, PAIRS)]),
    "ragged": (LISTS, [wire.example(record) for record in records(ints, LISTS)]),
    "ragged bytes": (WORD_LISTS, [wire.example(record) for record in records(strings, WORD_LISTS)]),
    "steps": (
        STEPS,
        [
            wire.sequence_example({"n": ints(0)}, {} if steps is None else {"a": [ints(*s) for s in steps]})
            for steps in STEPS
        ],
    ),
}
every_column = pytest.mark.parametrize(("values", "payloads"), PAYLOADS.values(), ids=PAYLOADS)


@every_column
def test_a_column_acts_like_a_list(values, payloads):
    def plain(item):
        return item.tolist() if hasattr(item, "tolist") else item

    column = parsed(payloads)
    assert len(column) == 4
    assert column.tolist() == [plain(item) for item in column] == values
    assert [plain(column[index]) for index in np.arange(-4, 4)] == values * 2
    assert pickle.loads(pickle.dumps(column)).tolist() == values
    for index in (4, -5, [0, 4]):
        with pytest.raises(IndexError):
            column[index]


@every_column
@pytest.mark.parametrize(
    "index",
    [np.s_[1:], np.s_[1:3], np.s_[3:1], np.s_[::-2], [3, 0, 0, -1], [], np.array([True, False, False, True])],
    ids=str,
)
def test_a_selection_is_a_column_that_can_be_written(path, values, payloads, index):
    chosen = np.arange(4)[index]
    whole = tfr.parse_examples(payloads)
    selection = {key: column[index] for key, column in whole.items()}
    assert type(selection["a"]) is type(whole["a"])
    assert selection["a"].tolist() == [values[at] for at in chosen]
    tfr.write(path, selection)
    assert list(tfr.read_records(path)) == [payloads[at] for at in chosen]


@every_column
def test_the_repr_names_the_type_and_stays_short(values, payloads):
    column = parsed(payloads * 1000)
    assert type(column).__name__ in repr(column)
    assert "object at 0x" not in repr(column)
    assert len(repr(column)) < 1000


def test_a_bytes_column_is_one_buffer_and_offsets():
    column = tfr.BytesColumn.from_list(WORDS)
    assert (bytes(column.data), column.offsets.tolist()) == (b"abc\0\xff", [0, 2, 2, 4, 5])
    assert column.shape == (4,)
    assert type(column[0]) is bytes


def test_numpy_never_makes_a_bytes_column_drop_trailing_zeros():
    assert np.asarray(tfr.BytesColumn.from_list(WORDS)).tolist() == WORDS


def test_a_ragged_column_shows_its_parts():
    column = parsed(PAYLOADS["ragged"][1])
    assert column.values.tolist() == [1, 2, 3]
    assert column.offsets.tolist() == [0, 2, 2, 2, 3]
    assert column.missing.tolist() == [False, False, True, False]
    assert not column.is_sequence
    assert column[1].dtype == "int64"


def test_padding_fills_short_and_missing_rows():
    column = parsed(PAYLOADS["ragged"][1])
    np.testing.assert_array_equal(column.to_padded(), np.array([[1, 2], [0, 0], [0, 0], [3, 0]]), strict=True)
    assert column.to_padded(fill=-1, length=3).tolist() == [[1, 2, -1], [-1] * 3, [-1] * 3, [3, -1, -1]]
    assert column[3:].to_padded().tolist() == [[3]]
    assert column[:0].to_padded().shape == (0, 0)
    padded_words = parsed(PAYLOADS["ragged bytes"][1]).to_padded(b"?")
    assert padded_words.tolist() == [[b"a", b""], [b"?", b"?"], [b"?", b"?"], [b"\0", b"?"]]


@pytest.mark.parametrize("offsets", [[], [0, 4], [0, 2, 1, 3], [-1, 3], [0.0, 1.5, 3.0]])
def test_offsets_that_do_not_fit_the_values_are_never_written(path, offsets):
    with pytest.raises((ValueError, TypeError)):
        tfr.write(path, {"a": tfr.Ragged(np.arange(3), np.array(offsets))})


@pytest.mark.parametrize("options", [{"length": 1}, {"fill": 0.5}, {"fill": np.nan}], ids=str)
def test_padding_never_cuts_a_row_or_changes_the_fill(options):
    with pytest.raises(ValueError):
        parsed(PAYLOADS["ragged"][1]).to_padded(**options)
