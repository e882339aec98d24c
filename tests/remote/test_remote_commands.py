"""Each command does on URLs what it does on disk."""

import io

import numpy as np
import PIL.Image
import pytest

import tfrcodec as tfr
from tests.remote.data import content
from tfrcodec.cli import main


def run(capsys, store, *arguments, status=0):
    options = store.options.get("storage_options", {}) if store else {}
    with pytest.raises(SystemExit) as ended:
        main([*arguments, *(f"--storage-option={key}={value}" for key, value in options.items())])
    output = capsys.readouterr()
    assert (ended.value.code or 0) == status, output
    assert ("Error:" in output.err) == (status == 2), output
    return output.out


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def inputs():
    import pyarrow.parquet

    return {
        "a": content(range(30)),
        "b.gz": content(range(1, 31), "gzip"),
        "cut": content(range(30))[:-3],
        "t.csv": b"n,word\n1,one\n2,two\n",
        "t.jsonl": b'{"n": 1}\n{"n": 2}\n',
        "t.npz": saved(lambda file: np.savez(file, n=np.arange(3))),
        "t.parquet": saved(lambda file: pyarrow.parquet.write_table(pyarrow.table({"n": [1, 2]}), file)),
        "pets/cat/1.png": saved(lambda file: PIL.Image.new("RGB", (2, 2)).save(file, "png")),
        "pets/dog/1.png": saved(lambda file: PIL.Image.new("RGB", (2, 2), "red").save(file, "png")),
    }


COMMANDS = {
    "count ~/a ~/b.gz": 0,
    "head ~/b.gz --json": 0,
    "schema ~/a": 0,
    "stats ~/a --json": 0,
    "verify ~/a ~/cut --json": 1,
    "diff ~/a ~/b.gz --json": 1,
    "index ~/a": 0,
    "repair ~/cut ~/out --json": 0,
    "shuffle ~/a ~/out.gz --seed 1 --shards 2": 0,
    "split ~/a ~/x ~/y --fractions 60/40 --seed 1": 0,
    "convert ~/a ~/b.gz ~/out@3": 0,
    "convert ~/pets ~/out.tfrecord": 0,
    **{f"convert ~/t.{kind} ~/out.tfrecord": 0 for kind in ("csv", "jsonl", "npz", "parquet")},
    **{f"convert ~/a ~/out.{kind}": 0 for kind in ("csv", "jsonl", "parquet")},
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_gives_the_same_on_s3_as_on_disk(bucket, tmp_path, capsys, command):
    for name, data in inputs().items():
        bucket.put(name, data)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)

    def output(store, root):
        arguments = [word.replace("~", root) for word in command.split()]
        return run(capsys, store, *arguments, status=COMMANDS[command]).replace(root, "~").split()

    assert output(bucket, bucket.url) == output(None, tmp_path.as_posix())
    files = filter(lambda path: path.is_file(), tmp_path.rglob("*"))
    assert bucket.snapshot() == {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in files}


def test_a_report_and_arrays_are_written_to_a_url(bucket, capsys):
    url = bucket.put("a", content(range(5)))
    run(capsys, bucket, "report", url, "-o", f"{url}.html")
    run(capsys, bucket, "convert", url, f"{url}.npz")
    objects = bucket.snapshot()
    assert objects["a.html"].startswith(b"<!doctype html>")
    assert b"dummy-" not in objects["a.html"]
    assert np.load(io.BytesIO(objects["a.npz"]))["n"].tolist() == list(range(5))


@pytest.mark.parametrize("existing", ["out", "out-00000-of-00001"])
def test_an_object_is_replaced_only_by_force(bucket, capsys, existing):
    source = bucket.put("a", content([1]))
    bucket.put(existing, content([2]))
    before = bucket.snapshot()
    run(capsys, bucket, "convert", source, f"{bucket.url}/out", status=2)
    assert bucket.snapshot() == before
    run(capsys, bucket, "convert", source, f"{bucket.url}/out", "--force")
    assert bucket.snapshot() == {"a": content([1]), "out": content([1])}


def test_a_schema_is_saved_to_and_loaded_from_a_url(writable):
    schema, url = {"n": tfr.Fixed("int64")}, f"{writable.url}/schema.json"
    tfr.save_schema(schema, url, **writable.options)
    assert tfr.load_schema(url, **writable.options) == schema
