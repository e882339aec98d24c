import subprocess
import sys

import pytest

EXTRAS = {"tensorflow", "torch", "pyarrow", "pandas", "PIL", "fsspec", "pyspark"}


def run(script, folder):
    result = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_importing_writing_and_reading_load_no_extra(tmp_path):
    script = "import sys, tfrcodec as tfr; tfr.write('a', [{'n': 1}]); tfr.read('a'); print(*sys.modules)"
    assert not EXTRAS & set(run(script, tmp_path).split())


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("PIL", "tfr.parse_examples([tfr.encode_example({'i': b''})], {'i': tfr.Image((1, 1, 3))})", "image"),
        ("fsspec", "tfr.read('memory://bucket/a')", "remote"),
    ],
)
def test_a_missing_extra_gives_its_install_command(tmp_path, module, call, extra):
    script = f"import sys; sys.modules['{module}'] = None; import tfrcodec as tfr\n"
    message = run(script + f"try: {call}\nexcept ImportError as error: print(error)", tmp_path)
    assert "pip install" in message
    assert f"[{extra}]" in message
