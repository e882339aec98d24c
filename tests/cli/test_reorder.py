"""`shuffle` and `split`. TensorFlow reads what they write."""

import hashlib
import io
import os
from collections import Counter
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import damage
from tfrcodec.reorder import splitting
from tfrcodec.reorder.lots import draw_lots, lots_at
from tfrcodec.storage import Sink


def splitmix64(state):
    """The published generator, one step at a time."""
    while True:
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def shuffled(payloads, seed):
    lots = splitmix64(int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:8], "little"))
    return [payload for _, payload in sorted(zip(lots, payloads))]


def payloads_of(count, padding=0):
    return [b"%d" % n + b" " * (n * 7 % (padding + 1)) for n in range(count)]


@pytest.mark.parametrize(("count", "padding"), [(0, 0), (1, 0), (50_000, 0), (6000, 2000), (12, 900_000)])
@pytest.mark.parametrize("memory", [2**26, 2**20])
def test_the_order_is_the_seeds_whatever_the_memory(write, tmp_path, count, padding, memory):
    payloads = payloads_of(count, padding)
    assert tfr.shuffle(write(payloads), tmp_path / "out", seed=5, memory=memory) == count
    assert oracle.read(tmp_path / "out") == shuffled(payloads, 5)
    assert sorted(os.listdir(tmp_path)) == ["data.tfrecord", "out"]


def test_files_that_overflow_again_are_dealt_out_again(write, tmp_path):
    payloads = [b"%d" % n + bytes(300_000) for n in range(60)]
    tfr.shuffle(write(payloads), tmp_path / "out", memory=1)
    assert oracle.read(tmp_path / "out") == shuffled(payloads, 0)


def test_records_wait_in_the_folder_asked_for(write, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    seen = set()
    source = write(payloads_of(6000, 2000))
    tfr.shuffle(
        source,
        tmp_path / "out",
        memory=2**20,
        temp_dir=scratch,
        progress=lambda _: seen.update(os.listdir(scratch)),
    )
    assert len(seen) == 1
    assert os.listdir(scratch) == []


def test_every_order_is_equally_likely():
    counts = Counter(tuple(draw_lots(seed, 0, 4).argsort()) for seed in range(12_000))
    assert len(counts) == 24
    # 49.7 is the 99.9th percentile of chi-squared with 23 degrees of freedom.
    assert sum((count - 500) ** 2 / 500 for count in counts.values()) < 49.7


def test_shuffle_writes_even_compressed_shards_from_several_sources(run, write, tmp_path):
    payloads = payloads_of(100)
    write(payloads[:30], "a", "gzip"), write(payloads[30:], "b")
    assert run("shuffle", "a", "b", "out.gz", "--shards", 4, "--seed", 9, "--json").json["records"] == 100
    shards = [oracle.read(path, "gzip") for path in sorted(tmp_path.glob("out*"))]
    assert list(map(len, shards)) == [25] * 4
    assert list(chain(*shards)) == shuffled(payloads, 9)


@given(st.integers(1, 600_000), st.lists(st.floats(0, 1, exclude_max=True), max_size=4))
def test_lots_at_ranks_are_those_of_a_full_sort(total, shares):
    ranks = sorted(int(share * total) for share in shares)
    lots = draw_lots(3, 0, total)
    lots.sort()
    assert lots_at(3, total, ranks).tolist() == lots[ranks].tolist()


@pytest.mark.parametrize(
    ("count", "fractions", "sizes"),
    [
        (100, "85/15", [85, 15]),
        (30_000, "0.7/0.2/0.1", [21_000, 6000, 3000]),
        (7, "85%/15%", [6, 1]),
        (10, "34,33,33", [4, 3, 3]),
        (5, "0/100/0", [0, 5, 0]),
        (0, "50/50", [0, 0]),
    ],
)
def test_parts_have_exact_sizes_and_are_cuts_of_the_shuffle_in_source_order(
    run, write, tmp_path, count, fractions, sizes
):
    payloads, names = payloads_of(count, 200), [f"part{n}" for n in range(len(sizes))]
    found = run("split", write(payloads), *names, "--fractions", fractions, "--seed", 2, "--json").json
    assert found["outputs"] == dict(zip(names, sizes))
    order = shuffled(payloads, 2)
    for name, size in zip(names, sizes):
        assert oracle.read(tmp_path / name) == sorted(order[:size], key=int)
        del order[:size]


def test_a_stream_splits_like_a_file(write, tmp_path):
    payloads, parts = payloads_of(5000, 900), {tmp_path / "a.gz": 1 / 3, tmp_path / "b.gz": 2 / 3}
    counts = tfr.split(io.BytesIO(write(payloads).read_bytes()), parts)
    assert list(counts.values()) == [1667, 3333]
    assert oracle.read(tmp_path / "a.gz", "gzip") == sorted(shuffled(payloads, 0)[:1667], key=int)
    assert sorted(os.listdir(tmp_path)) == ["a.gz", "b.gz", "data.tfrecord"]


def test_in_order_cuts_from_the_front(run, write, tmp_path):
    payloads = payloads_of(20)
    run("split", write(payloads), "past", "future", "--fractions", "75/25", "--in-order")
    assert [oracle.read(tmp_path / name) for name in ("past", "future")] == [payloads[:15], payloads[15:]]


def test_fractions_are_of_the_intact_records_and_each_loss_is_told_once(run, numbered):
    damage(numbered, 14)
    outcome = run(
        "split", numbered, "a", "b", "--fractions", "0.6666667/0.3333333", "--skip-corrupt", "--json"
    )
    assert outcome.json["outputs"] == {"a": 66, "b": 33}
    assert outcome.err.count("Warning") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "b", "--fractions", "80/10"], "add up to 90"),
        (["a", "b", "--fractions", "120/-20"], "from 0 up"),
        (["a", "b", "--fractions", "nan/1"], "from 0 up"),
        (["a", "b", "--fractions", "most/rest"], "85/15"),
        (["a", "b", "c", "--fractions", "50/50"], "2 fractions for 3 outputs"),
        (["a@4", "b", "--fractions", "50/50"], "one file"),
        (["a", "./a", "--fractions", "50/50"], "two parts"),
    ],
)
def test_a_split_that_cannot_be_meant_is_refused(run, numbered, tmp_path, arguments, message):
    assert message in run("split", numbered, *arguments, status=2).err
    assert os.listdir(tmp_path) == ["data.tfrecord"]


def test_no_part_appears_if_the_last_cannot_be_finished(numbered, tmp_path, monkeypatch):
    stage = Sink.stage

    def fill_the_disk(sink):
        if sink.name.endswith("b"):
            raise OSError("no space left")
        stage(sink)

    monkeypatch.setattr(Sink, "stage", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        tfr.split(numbered, {tmp_path / "a": 50, tmp_path / "b": 50})
    assert os.listdir(tmp_path) == ["data.tfrecord"]


def test_a_source_that_changes_between_the_two_readings_is_refused(numbered, tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "count", lambda *_, **__: 99)
    with pytest.raises(tfr.TFRecordError, match="changed"):
        tfr.split(numbered, {tmp_path / "a": 50, tmp_path / "b": 50})
    assert os.listdir(tmp_path) == ["data.tfrecord"]
