"""Compression, shards, atomic replacement and appending."""

import gzip
import io
import itertools
import json
import os
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import model, wire

every_compression = pytest.mark.parametrize("compression", wire.COMPRESSIONS)


def payloads(numbers):
    return [wire.example(record) for record in wire.numbered(numbers)]


def rows(numbers):
    return [{"n": number} for number in numbers]


def numbers(source):
    return tfr.read(source, {"n": tfr.Fixed("int64")})["n"].tolist()


def snapshot(folder):
    return {child.name: child.read_bytes() for child in folder.iterdir()}


def failing_after(count):
    yield from rows(range(count))
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("name", "options", "compression"),
    [
        ("a.tfrecord", {}, None),
        ("a.tfrecord.gz", {}, "gzip"),
        ("a.zlib", {}, "zlib"),
        ("a", {"compression": "gzip"}, "gzip"),
        ("a.gz", {"compression": "zlib"}, "zlib"),
        ("a.gz", {"compression": None}, None),
    ],
)
def test_compression_follows_the_option_or_else_the_suffix(tmp_path, name, options, compression):
    expected = {name: wire.framed(payloads([1]), compression)}
    tfr.write(str(tmp_path / name), rows([1]), **options)
    assert snapshot(tmp_path) == expected
    with tfr.Writer(tmp_path / name, **options) as writer:
        writer.write({"n": 1})
    assert snapshot(tmp_path) == expected


@pytest.mark.parametrize(
    "options", [{"compression": "snappy"}, {"shards": 0}, {"shards": -1}, {"shards": 1.5}], ids=str
)
def test_a_bad_option_is_named_and_nothing_is_written(path, options):
    with pytest.raises((ValueError, TypeError)) as caught:
        tfr.write(path, rows([1]), **options)
    assert next(iter(options)) in str(caught.value)
    assert model.names(path.parent) == []


def test_processes_with_different_hash_seeds_write_the_same_files(tmp_path):
    script = (
        "import tfrcodec\nfor name in 'a', 'a.gz': tfrcodec.write(name, [dict.fromkeys({*'xyz'}, 1)] * 3)"
    )
    expected = [wire.example(dict.fromkeys("xyz", wire.ints(1)))] * 3
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
        assert snapshot(tmp_path) == {"a": wire.framed(expected), "a.gz": wire.framed(expected, "gzip")}


@pytest.mark.parametrize(
    ("name", "shards", "pattern", "compression"),
    [
        ("a.tfrecord", 2, "a.tfrecord-0000{}-of-00002", None),
        ("a.tfrecord.gz", 2, "a.tfrecord-0000{}-of-00002.gz", "gzip"),
        ("a.zlib", 2, "a-0000{}-of-00002.zlib", "zlib"),
        ("a@2", None, "a-0000{}-of-00002", None),
        ("a@2.tfrecord.gz", None, "a-0000{}-of-00002.tfrecord.gz", "gzip"),
    ],
)
def test_shards_have_the_conventional_names(tmp_path, name, shards, pattern, compression):
    assert tfr.write(tmp_path / name, rows([0, 1]), shards=shards) == 2
    assert snapshot(tmp_path) == {pattern.format(n): wire.framed(payloads([n]), compression) for n in (0, 1)}


@pytest.mark.parametrize(("size", "shards"), [(0, 2), (2, 5), (10, 1), (10, 3), (5000, 7)])
def test_shards_keep_the_order_and_are_even_where_the_count_is_known(path, size, shards):
    for data in (rows(range(size)), {"n": np.arange(size)}):
        assert tfr.write(path, data, shards=shards) == size
        assert numbers(path.parent) == list(range(size))
        counts = [tfr.count(shard) for shard in path.parent.iterdir()]
        assert len(counts) == shards
        assert max(counts) - min(counts) <= 1


@pytest.mark.parametrize("size", [40, 5000])
def test_a_generator_is_spread_over_every_shard(path, size):
    assert tfr.write(path, iter(rows(range(size))), shards=4) == size
    assert sorted(numbers(path.parent)) == list(range(size))
    assert all(tfr.count(shard) for shard in path.parent.iterdir())


def test_a_feature_keeps_one_kind_across_shards(path):
    tfr.write(path, [{"a": []}, {"a": [b"x"]}, {"a": []}], shards=3)
    model.assert_rows(tfr.read_examples(path.parent), [{"a": wire.strings(*v)} for v in ([], [b"x"], [])])


@pytest.mark.parametrize(("old", "new"), [(5, 2), (2, 5), (3, 3), (None, 2), (2, None)])
def test_rewriting_with_another_shard_count_leaves_nothing_stale(path, old, new):
    tfr.write(path, rows(range(10)), shards=old)
    tfr.write(path, rows(range(10, 20)), shards=new)
    assert numbers(path.parent) == numbers(f"{path}*") == list(range(10, 20))
    assert len(model.names(path.parent)) == (new or 1)


def test_rewriting_shards_leaves_other_files_alone(tmp_path):
    for name in ["a-b-00000-of-00001", "ba-00000-of-00001", "a-00000-of-00001.idx.bak", "a-notes"]:
        wire.save(tmp_path / name, wire.numbered([1]))
    before = snapshot(tmp_path)
    tfr.write(tmp_path / "a", rows([1, 2]), shards=2)
    assert before.items() <= snapshot(tmp_path).items()


@pytest.mark.parametrize("shards", [None, 3])
def test_files_can_be_rewritten_from_their_own_records(path, shards):
    tfr.write(path, rows(range(100)), shards=shards)
    tfr.write(path, ({"n": row["n"] + 1} for row in tfr.read_examples(path.parent)), shards=shards)
    assert sorted(numbers(path.parent)) == list(range(1, 101))


@every_compression
@pytest.mark.parametrize(("old", "new"), [(None, None), (3, 3), (3, 2)])
def test_a_failed_write_leaves_the_old_files_and_nothing_else(path, compression, old, new):
    tfr.write(path, rows(range(5)), shards=old, compression=compression)
    before = snapshot(path.parent)
    with pytest.raises(KeyboardInterrupt):
        tfr.write(path, failing_after(5000), shards=new, compression=compression)
    with pytest.raises(tfr.SchemaError):
        tfr.write(path, rows([1, 2, 3, 2**63]), shards=new, compression=compression)
    assert snapshot(path.parent) == before


CRASH_AT_RENAME = """
import os, sys, tfrcodec
left = int(sys.argv[2])
def crash_in_time(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and sys.argv[1] in str(arguments[0]):
        left -= 1
        if left < 0:
            os._exit(9)
sys.addaudithook(crash_in_time)
tfrcodec.write(os.path.join(sys.argv[1], "a"), {"n": [6, 7, 8, 9]}, shards=2)
"""


@pytest.mark.parametrize("old", [2, 3])
def test_a_crash_while_swapping_shards_never_reads_as_a_mix(tmp_path, old):
    for step in range(20):
        folder = tmp_path / str(step)
        folder.mkdir()
        tfr.write(folder / "a", rows(range(6)), shards=old)
        status = subprocess.run([sys.executable, "-c", CRASH_AT_RENAME, folder, str(step)]).returncode
        for source in (folder, folder / "a-*", folder / "a@2"):
            try:
                found = numbers(source)
            except tfr.TFRecordError:
                assert status == 9
            else:
                assert found in (list(range(6)), [6, 7, 8, 9])
        tfr.write(folder / "a", rows([1, 2]), shards=2)
        assert numbers(folder) == [1, 2]
        if status != 9:
            break
    assert (status, step > 1) == (0, True)


def test_the_file_appears_only_when_the_writer_closes(path):
    writer = tfr.Writer(path)
    writer.write({"n": 1})
    writer.flush()
    assert not path.exists()
    writer.close()
    writer.close()
    assert snapshot(path.parent) == {path.name: wire.framed(payloads([1]))}
    for late in (lambda: writer.write({"n": 2}), lambda: writer.write_record(b"")):
        with pytest.raises(ValueError, match="closed"):
            late()


@every_compression
def test_what_was_flushed_survives_a_failure_in_a_file_that_the_error_names(path, compression):
    wire.save(path, wire.numbered([9]))
    with pytest.raises(RuntimeError) as caught, tfr.Writer(path, compression=compression) as writer:
        writer.write_batch({"n": [1, 2]})
        writer.flush()
        raise RuntimeError("the producer failed")
    assert numbers(path) == [9]
    [hidden] = set(path.parent.iterdir()) - {path}
    assert hidden.name.startswith(".")
    assert hidden.name in "".join([str(caught.value), *getattr(caught.value, "__notes__", [])])
    assert numbers(hidden) == [1, 2]


def test_a_refused_row_loses_no_other_row(path):
    with tfr.Writer(path) as writer:
        writer.write({"n": 1})
        for bad in ({"new": 1, "n": "text"}, {"n": 2**63}):
            with pytest.raises(tfr.SchemaError):
                writer.write(bad)
        writer.write({"n": 2})
    assert list(tfr.read_records(path)) == payloads([1, 2])


@pytest.mark.parametrize("payload", ["text", 5, None])
def test_a_payload_must_be_bytes(path, payload):
    with tfr.Writer(path) as writer, pytest.raises((TypeError, ValueError)):
        writer.write_record(payload)


def test_two_writers_of_one_path_do_not_mix(path):
    with tfr.Writer(path) as last:
        last.write({"n": 1})
        last.flush()
        tfr.write(path, rows([2, 3]))
    assert snapshot(path.parent) == {path.name: wire.framed(payloads([1]))}


def test_a_writer_keeps_its_place_when_the_working_folder_changes(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    with tfr.Writer("a") as writer:
        writer.write({"n": 1})
        monkeypatch.chdir("elsewhere")
    assert numbers(tmp_path / "a") == [1]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_permissions_and_links_behave_as_with_a_plain_write(path):
    ordinary, link = path.with_name("ordinary"), path.with_name("link")
    ordinary.touch()
    tfr.write(path, rows([1]))
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    tfr.write(link, rows([2]))
    assert (link.is_symlink(), numbers(path), path.stat().st_mode & 0o777) == (True, [2], 0o600)


@every_compression
def test_appending_follows_the_content_and_leaves_one_stream(path, compression):
    wire.save(path, wire.numbered(range(3)), compression)
    with tfr.Writer(path, append=True) as writer:
        writer.write_batch({"n": [3, 4]})
    assert snapshot(path.parent) == {path.name: wire.framed(payloads(range(5)), compression)}


@pytest.mark.parametrize("exists", [False, True])
def test_appending_to_nothing_starts_a_file(tmp_path, exists):
    if exists:
        (tmp_path / "a.gz").touch()
    with tfr.Writer(tmp_path / "a.gz", append=True) as writer:
        writer.write({"n": 1})
    assert snapshot(tmp_path) == {"a.gz": wire.framed(payloads([1]), "gzip")}


@every_compression
@pytest.mark.parametrize("lost", [1, 6, 25])
def test_nothing_is_appended_behind_a_damaged_tail(path, compression, lost):
    path.write_bytes(wire.framed(payloads(range(3)), compression)[:-lost])
    before = snapshot(path.parent)
    with pytest.raises(tfr.CorruptRecordError), tfr.Writer(path, append=True) as writer:
        writer.write({"n": 3})
    assert snapshot(path.parent) == before


@every_compression
def test_a_failed_append_leaves_the_old_file(path, compression):
    before = snapshot(wire.save(path, wire.numbered(range(3)), compression).parent)
    with pytest.raises(RuntimeError), tfr.Writer(path, append=True) as writer:
        writer.write_batch({"n": np.arange(100_000)})
        raise RuntimeError
    assert snapshot(path.parent) == before


def test_appending_with_another_compression_is_refused(path):
    before = snapshot(wire.save(path, wire.numbered([1])).parent)
    with pytest.raises(ValueError), tfr.Writer(path, compression="gzip", append=True) as writer:
        writer.write({"n": 2})
    assert snapshot(path.parent) == before


def test_appending_never_gives_a_feature_a_second_kind(path):
    wire.save(path, [{"x": wire.floats(1.5), "tags": wire.strings(b"a")}])
    with tfr.Writer(path, append=True) as writer:
        writer.write({"x": 2, "tags": []})
    columns = tfr.read(path)
    assert (columns["x"].tolist(), columns["tags"].tolist()) == ([1.5, 2.0], [[b"a"], []])


def test_of_two_appends_at_once_neither_loses_its_records(path):
    wire.save(path, wire.numbered([0]))
    with (
        pytest.raises(tfr.TFRecordError, match="another writer") as caught,
        tfr.Writer(path, append=True) as slow,
    ):
        slow.write({"n": 1})
        with tfr.Writer(path, append=True) as quick:
            quick.write({"n": 2})
    [hidden] = set(path.parent.iterdir()) - {path}
    assert hidden.name in caught.value.__notes__[0]
    assert (numbers(path), numbers(hidden)) == ([0, 2], [0, 1])


def test_a_writer_neither_appends_to_shards_nor_pretends_to_make_them(tmp_path):
    tfr.write(tmp_path / "a", rows([1, 2]), shards=2)
    before = snapshot(tmp_path)
    for name, append in [("a", True), ("a@2", False)]:
        with pytest.raises(ValueError, match="shards"):
            tfr.Writer(tmp_path / name, append=append)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("limit", "sizes"), [(1, [1] * 7), (3, [3, 3, 1]), (3.9, [3, 3, 1]), (0.5, [1] * 7), (7, [7])]
)
def test_shards_by_size_are_filled_in_order(path, limit, sizes):
    record = len(wire.framed(payloads([1])))
    batches = [{"n": [0, 1]}, {"n": [2]}, {"n": [3, 4, 5, 6]}]
    tfr.write_batches(path, batches, shard_bytes=int(limit * record))
    assert [tfr.count(shard) for shard in sorted(path.parent.iterdir())] == sizes
    assert numbers(f"{path}@{len(sizes)}") == list(range(7))


def test_shards_of_an_unknown_total_are_even_and_in_order(path):
    tfr.write(path, ({"n": n, "blob": bytes(20_000)} for n in range(1000)), shards=3)
    assert numbers(path) == list(range(1000))
    assert [tfr.count(shard) for shard in sorted(path.parent.iterdir())] == [334, 333, 333]


@pytest.mark.parametrize(("name", "inflate"), [("a.gz", gzip.decompress), ("a.zlib", zlib.decompress)])
def test_fast_deflate_gives_one_standard_stream(tmp_path, name, inflate):
    with tfr.Writer(tmp_path / name, fast_deflate=True) as writer:
        for part in (range(500), range(500, 1000)):
            writer.write_batch({"n": part})
            writer.flush()
    assert inflate((tmp_path / name).read_bytes()) == wire.framed(payloads(range(1000)))


@pytest.mark.parametrize("failing", range(5))
def test_an_error_while_swapping_shards_puts_the_old_ones_back(path, monkeypatch, failing):
    tfr.write(path, rows(range(4)), shards=2)
    before, replace, calls = snapshot(path.parent), os.replace, itertools.count()

    def replace_then_fail(*paths):
        replace(*paths)
        if next(calls) == failing:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace_then_fail)
    with pytest.raises(KeyboardInterrupt):
        tfr.write(path, rows([7, 8]), shards=2)
    assert snapshot(path.parent) == before


def test_an_unfinished_swap_stops_only_the_patterns_that_it_concerns(tmp_path):
    wire.save(tmp_path / "b", wire.numbered([1]))
    tfr.write(tmp_path / "a", rows(range(6)), shards=2)
    subprocess.run([sys.executable, "-c", CRASH_AT_RENAME, tmp_path, "3"])
    assert not list(tmp_path.glob("a-*"))
    for source in ("", "*", "a", "a@2", "a-*"):
        with pytest.raises(tfr.TFRecordError, match=r"\.a\.swap"):
            tfr.read(tmp_path / source)
    assert numbers(tmp_path / "b*") == [1]
    old = json.loads((tmp_path / ".a.swap").read_text())["old"]
    assert numbers([tmp_path / old[name] for name in sorted(old)]) == list(range(6))


def test_two_writers_of_one_set_of_shards_do_not_mix(path):
    def write(number):
        for _ in range(5):
            tfr.write(path, rows([number] * 12), shards=3 + number % 2)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    assert numbers(path.parent) in ([0] * 12, [1] * 12, [2] * 12)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on file size")
@pytest.mark.parametrize("shards", [None, 2])
def test_a_full_disk_is_an_error_that_leaves_the_old_file(path, shards):
    before = snapshot(wire.save(path, wire.numbered([1])).parent)
    script = (
        "import resource, sys, tfrcodec\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))\n"
        f"tfrcodec.write(sys.argv[1], {{'blob': [bytes(10_000)] * 2000}}, shards={shards})"
    )
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "File too large" in result.stderr.splitlines()[-1]
    assert snapshot(path.parent) == before


@every_compression
def test_a_file_object_is_written_and_left_open(compression):
    file = io.BytesIO()
    tfr.write(file, rows([1, 2]), compression=compression)
    assert file.getvalue() == wire.framed(payloads([1, 2]), compression)
    with pytest.raises(TypeError, match="text"):
        tfr.write(io.StringIO(), rows([1]))


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="this system has no /dev/stdout")
def test_standard_output_is_written_in_place_also_when_it_is_a_file(path):
    command = [sys.executable, "-c", "import tfrcodec; tfrcodec.write('/dev/stdout', [{'n': 2}])"]
    assert subprocess.check_output(command) == wire.framed(payloads([2]))
    with wire.save(path, wire.numbered([1])).open("ab") as file:
        subprocess.run(command, stdout=file, check=True)
    assert snapshot(path.parent) == {path.name: wire.framed(payloads([1, 2]))}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_new_shards_are_as_private_as_what_they_replace(path):
    wire.save(path, wire.numbered([1])).chmod(0o600)
    for shards in (2, 3, None):
        tfr.write(path, rows([1, 2]), shards=shards)
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


@pytest.mark.parametrize("shards", [None, 2])
def test_missing_folders_are_made_but_a_folder_is_no_file_name(tmp_path, shards):
    tfr.write(tmp_path / "x" / "y" / "a", rows([1, 2]), shards=shards)
    assert numbers(tmp_path / "x" / "y") == [1, 2]
    for name in ("x", "z/"):
        with pytest.raises(IsADirectoryError):
            tfr.write(f"{tmp_path}/{name}", rows([1]), shards=shards)


def test_a_suffix_that_promises_another_compression_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.zst"):
        tfr.write(tmp_path / "a.zst", rows([1]))


def test_a_reader_that_began_before_a_rewrite_does_not_mix_the_shards(path):
    tfr.write(path, rows([1, 2]), shards=2)
    for shard in path.parent.iterdir():
        os.utime(shard, (1, 1))
    records = tfr.read_records(path)
    tfr.write(path, rows([3, 4]), shards=2)
    with pytest.raises(tfr.TFRecordError, match="changed"):
        list(records)
