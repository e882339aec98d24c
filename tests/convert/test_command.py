"""`tfrcodec convert`, as a user types it."""

import json
import subprocess
import sys

import fsspec
import pytest
from PIL import Image

import tfrcodec as tfr
from tests.core.wire import floats, ints, strings
from tfrcodec.cli import main

CSV = "id,price,city\n1,1.5,Bonn\n2,,Ulm\n"
RECORDS = [
    {"id": ints(1), "price": floats(1.5), "city": strings(b"Bonn")},
    {"id": ints(2), "city": strings(b"Ulm")},
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(CSV)

    def run(line, status=0):
        with pytest.raises(SystemExit) as caught:
            main(["convert", *line.split()])
        out, err = capsys.readouterr()
        assert (caught.value.code or 0) == status, err
        return out + err

    return run


@pytest.mark.parametrize(
    "name", ["a.csv", "a.TSV", "a.jsonl", "a.jsonl.gz", "a.parquet", "a.npz", "a.tfrecord.gz"]
)
@pytest.mark.parametrize("folder", ["", "memory://convert/"])
def test_the_suffixes_choose_the_converter(run, stored, name, folder):
    assert "Wrote 2 records to first" in run("in.csv first")
    run(f"first {folder}{name} --force --workers 2")
    assert json.loads(run(f"{folder}{name} last --json"))["records"] == 2
    assert stored("last") == RECORDS


def test_csv_options(run, stored, tmp_path):
    (tmp_path / "in.txt").write_bytes("junk;junk;junk\n1;;Köln\n2;1,250;x\n".encode("cp1252"))
    options = "--names id,price,city --skip-rows 1 --delimiter ; --decimal , --encoding cp1252"
    run(f"in.txt out --from csv {options} --default price=0 --type id=str --columns id,price --shards 2")
    assert stored("out@2") == [
        {"id": strings(b"1"), "price": floats(0)},
        {"id": strings(b"2"), "price": floats(1.25)},
    ]


@pytest.mark.parametrize("root", ["photos", "memory://photos"])
def test_a_folder_of_class_folders_is_images(run, root):
    for name in ("cat/1.png", "dog/2.PNG", "dog/Thumbs.db"):
        with fsspec.open(f"{root}/{name}", "wb") as file:
            Image.new("L", (4, 4)).save(file, "PNG")
    output = run(f"{root} out --resize 2x3")
    assert "2 records in 2 classes" in output and "1 stray file" in output
    assert tfr.read("out", {"image": tfr.Image((2, 3, 3))})["image"].shape == (2, 2, 3, 3)


def test_folders_and_patterns_of_other_formats(run, stored, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.csv").write_text(CSV)
    run("parts shards/a --shards 2")
    run("shards one")
    run("parts/* two --from csv")
    assert stored("one") == stored("two") == RECORDS


def test_cifar_and_mnist(run, samples, tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(3073))
    assert "--from cifar10" in run("a.bin out", 2)
    assert "1 record " in run("a.bin out --from cifar10")
    assert "10,000 records" in run(f"{samples}/mnist/t10k-images-idx3-ubyte.gz digits")


def test_pipes_work_on_both_sides():
    def piped(content, *options):
        command = [sys.executable, "-m", "tfrcodec", "convert", "-", "-", *options]
        return subprocess.run(command, input=content, capture_output=True, check=True).stdout

    lines = piped(piped(CSV.encode(), "--from", "csv"), "--to", "jsonl").splitlines()
    assert list(map(json.loads, lines)) == [{"id": 1, "price": 1.5, "city": "Bonn"}, {"id": 2, "city": "Ulm"}]


def test_nothing_is_replaced_without_force_and_an_input_never(run, tmp_path):
    (tmp_path / "out").write_text("old")
    assert "--force" in run("in.csv out", 2)
    assert "is an input" in run("in.csv in.csv --to tfrecord --force", 2)
    assert ((tmp_path / "out").read_text(), (tmp_path / "in.csv").read_text()) == ("old", CSV)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("in.csv out.parquet", 2, "one side must be TFRecord"),
        ("in.csv out --resize 8", 2, "--resize does not apply"),
        ("in.csv out --skip-corrupt", 2, "--skip-corrupt does not apply"),
        ("in.csv out.csv --from tfrecord --shards 2", 2, "--shards does not apply"),
        ("in.csv out.xlsx", 2, "--to"),
        ("in.csv out --type id=int", 2, "int64"),
        ("in.csv out --default price", 2, "NAME=VALUE"),
        ("absent.csv out", 2, "no such file"),
        ("in.csv out --skip-rows 1", 1, "with --names. If this is one, say --header."),
        ("in.csv out --type city=int64", 1, "'Bonn' is not int64"),
        ("in.csv out --delimiter ab", 2, "one ASCII character"),
        ("in.csv out --encoding nope", 2, "no text encoding"),
    ],
)
def test_mistakes_get_a_message_in_the_terms_of_the_shell(run, tmp_path, line, status, message):
    assert message in run(line, status)
    assert [entry.name for entry in tmp_path.iterdir()] == ["in.csv"]


def test_columns_may_be_repeated_or_quoted(run, tmp_path, stored):
    (tmp_path / "in.csv").write_text('"a,b",c,d\n1,2,3\n')
    run('in.csv out --columns "a,b" --columns d')
    assert stored("out") == [{"a,b": ints(1), "d": ints(3)}]


def test_a_name_that_hides_the_format_points_to_from(run, tmp_path):
    (tmp_path / "in.txt").write_text(CSV)
    assert "--from" in run("in.txt out", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_message_lands_in_an_output_on_stdout(path, options):
    tfr.write(path, {"a": [1]})
    command = [sys.executable, "-m", "tfrcodec", "convert", path, "/dev/stdout", "--to", "csv", *options]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b'"a"\n1\n'
