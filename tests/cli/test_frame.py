"""What holds for every command: help, exit statuses, outputs, pipes, signals and the terminal."""

import os
import pkgutil
import signal
import subprocess
import sys
import time

import click
import pytest

from tests import oracle
from tests.cli.data import damage
from tfrcodec.cli import commands, common

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
TFRCODEC = [sys.executable, "-m", "tfrcodec"]
READERS = ["head", "count", "schema", "stats"]
WRITERS = {
    "shuffle": lambda source, output: ["shuffle", source, output],
    "split": lambda source, output: ["split", source, "other", output, "--fractions", "50/50"],
    "report": lambda source, output: ["report", source, "-o", output],
}
each_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_the_command_and_shows_an_example(run, name):
    assert f"  {name} " in run("--help").out
    assert f"tfrcodec {name} " in run(name, "--help").out.partition("Examples:")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["haed"], "The commands are"),
        (["count"], "SRC"),
        (["count", "data.tfrecrod"], "data.tfrecord"),
        (["count", "nothing-*"], "nothing-*"),
        (["head", "data.tfrecord", "-n", "-1"], "-n"),
        (["count", "data.tfrecord", "--workers", "0"], "--workers"),
        (["count", "data.tfrecord", "--storage-option", "anon"], "KEY=VALUE"),
        (["stats", "data.tfrecord", "--schema", "none.json"], "none.json"),
        (["shuffle", "data.tfrecord", "out", "--shard-size", "big"], "200MB"),
        (["shuffle", "data.tfrecord", "out", "--shard-size", "1MB", "--shards", "2"], "not both"),
        (["shuffle", "data.tfrecord", "."], "folder"),
        (["shuffle", "data.tfrecord", "-"], "file name"),
        (["diff", "-", "-"], "one side"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(run, numbered, arguments, message):
    outcome = run(*arguments, status=2)
    assert message in outcome.err
    assert outcome.out == ""


@pytest.mark.parametrize("name", READERS)
def test_damage_exits_with_1_and_names_the_record_and_the_flag(run, numbered, name):
    damage(numbered, numbered.stat().st_size // 100 * 3 + 14)
    error = run(name, "data.tfrecord", status=1).err
    assert "data.tfrecord, record 3" in error
    assert "--skip-corrupt" in error


def test_skipping_reports_each_loss_in_one_line(run, numbered):
    for record in (3, 60):
        damage(numbered, numbered.stat().st_size // 100 * record + 14)
    outcome = run("count", numbered, "--skip-corrupt")
    assert outcome.out == "98\n"
    assert [line.split()[0] for line in outcome.err.splitlines()] == ["Warning:", "Warning:"]


def test_an_unforeseen_error_is_one_line_too(numbered, monkeypatch):
    script = "import tfrcodec.cli, tfrcodec.reader as r; r.count = lambda *a, **k: {}[1]; tfrcodec.cli.main()"
    monkeypatch.delenv("TFRCODEC_TRACEBACK", raising=False)
    done = subprocess.run([sys.executable, "-c", script, "count", numbered], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: KeyError")
    assert done.stderr.count("\n") == 1


@each_writer
def test_an_existing_output_needs_force(run, numbered, tmp_path, writer):
    (tmp_path / "out").write_text("precious")
    assert "--force" in run(*writer(numbered, "out"), status=2).err
    assert (tmp_path / "out").read_text() == "precious"
    run(*writer(numbered, "out"), "--force")
    assert (tmp_path / "out").read_bytes() != b"precious"


def test_existing_shards_need_force(run, numbered):
    run("shuffle", numbered, "out", "--shards", 2)
    assert "out-00000-of-00002" in run("shuffle", numbered, "out", "--shards", 3, status=2).err


@each_writer
@pytest.mark.parametrize("alias", ["data.tfrecord", "./data.tfrecord", "symbolic", "hard"])
def test_not_even_force_replaces_an_input(run, numbered, tmp_path, writer, alias):
    before = numbered.read_bytes()
    (tmp_path / "symbolic").symlink_to(numbered)
    (tmp_path / "hard").hardlink_to(numbered)
    assert "is an input" in run(*writer(numbered, alias), "--force", status=2).err
    assert numbered.read_bytes() == before


def test_a_file_redirected_to_standard_input_is_an_input_too(numbered):
    with numbered.open("rb") as file:
        done = subprocess.run(
            [*TFRCODEC, "report", "-", "-o", numbered, "-f"], stdin=file, capture_output=True
        )
    assert done.returncode == 2
    assert len(oracle.read(numbered)) == 100


@each_writer
def test_a_failure_leaves_the_old_output_and_nothing_else(run, numbered, tmp_path, writer):
    damage(numbered, -2)
    (tmp_path / "out").write_text("precious")
    run(*writer(numbered, "out"), "--force", status=1)
    assert (tmp_path / "out").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["data.tfrecord", "out"]


def test_a_dash_reads_a_compressed_pipe(write):
    data = write([b"a", b"b", b"c"], compression="gzip").read_bytes()
    done = subprocess.run([*TFRCODEC, "count", "-"], input=data, capture_output=True)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, b"3", b"")


@posix
@pytest.mark.parametrize("records", [1, 5000])
def test_a_closed_pipe_ends_quietly(write, records):
    path = write([{"text": ("bytes", [b"x" * 100])}] * records)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*TFRCODEC, "head", path, "-n", "5000"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("sent", "status", "message"),
    [("SIGINT", 130, b"Interrupted.\n"), ("SIGTERM", 143, b""), ("SIGHUP", 129, b"")],
)
def test_an_interrupted_command_leaves_nothing(numbered, tmp_path, name, sent, status, message):
    # A shell starts background jobs with SIGINT ignored, as nohup does with SIGHUP, and that is inherited.
    handlers = "signal.signal(1, signal.SIG_DFL); signal.signal(2, signal.default_int_handler)"
    script = f"import signal, tfrcodec.cli; {handlers}; tfrcodec.cli.main()"
    arguments = [sys.executable, "-c", script, *WRITERS[name]("-", "out")]
    with subprocess.Popen(arguments, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(numbered.read_bytes() * 100)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        assert len(os.listdir(tmp_path)) > 1
        process.send_signal(getattr(signal, sent))
        assert process.communicate()[1] == message
    assert process.returncode == status
    assert os.listdir(tmp_path) == ["data.tfrecord"]


@posix
def test_a_terminal_gets_a_progress_bar_and_the_data_stays_on_standard_output(numbered):
    import pty
    import termios

    terminal, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": device}
    with subprocess.Popen([*TFRCODEC, "count", "-"], **pipes) as process:
        for _ in range(2):
            process.stdin.write(numbered.read_bytes() * 100)
            process.stdin.flush()
            time.sleep(0.7)  # a bar appears only in a run that lasts
        assert process.communicate()[0] == b"20000\n"
    os.set_blocking(terminal, False)
    assert b"B/s" in os.read(terminal, 2**16)
    os.close(terminal)
    os.close(device)


@pytest.mark.parametrize("name", ["head", "schema", "stats", "diff"])
def test_names_and_values_cannot_steer_the_terminal(run, write, name):
    tricky = "\x1b[2J\r\n\x9b\u202e"
    path = write([{tricky: ("bytes", [tricky.encode()])}] * 2)
    others = [write([{}], "empty\x1b[2J")] if name == "diff" else []
    out = run(name, path, *others, status=len(others)).out
    assert r"\x1b[2J\r\n\x9b\u202e" in out
    assert out.replace("\n", "").isprintable()


def test_a_file_name_cannot_steer_the_terminal(run):
    assert "\x1b" not in run("count", "\x1b[2J", status=2).err


def test_text_that_the_terminal_lacks_is_escaped(write):
    path = write([{"città": ("bytes", ["東京".encode()])}])
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert rb"\u6771\u4eac" in subprocess.check_output([*TFRCODEC, "head", path], env=environment)


def test_wide_characters_keep_columns_in_line(capsys):
    common.print_table([["東京", 1], ["ab", 20]], "<>")
    assert capsys.readouterr().out == "東京   1\nab    20\n"


@pytest.mark.parametrize(
    ("text", "size"), [("200MB", 200_000_000), ("1.5GiB", 3 * 2**29), ("64 k", 64_000), ("7", 7)]
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert common.ByteSize().convert(text, None, None) == size


def test_storage_options_keep_digits_as_text():
    @click.command()
    @common.source_options()
    def command(reading):
        return reading.storage_options

    pairs = ["anon=true", "secret=0123=", 'client_kwargs={"region_name": "eu"}']
    options = command([f"--storage-option={pair}" for pair in pairs], standalone_mode=False)
    assert options == {"anon": True, "secret": "0123=", "client_kwargs": {"region_name": "eu"}}


@posix
def test_no_message_goes_into_an_output_that_is_standard_output(numbered):
    done = subprocess.run([*TFRCODEC, "shuffle", numbered, "/dev/stdout"], capture_output=True, check=True)
    assert len(done.stdout) == numbered.stat().st_size
    assert b"Wrote 100 records" in done.stderr


@posix
def test_closed_standard_streams_are_no_error(numbered):
    done = subprocess.run(
        ["sh", "-c", '"$@" <&- >&-', "sh", *TFRCODEC, "count", numbered], capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
