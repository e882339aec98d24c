import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_round_trips_the_digits_with_no_tensorflow_and_leaves_nothing(tmp_path):
    shown = subprocess.check_output([sys.executable, DEMO], cwd=tmp_path, text=True)

    assert "Wrote 1,797 handwritten digits" in shown
    assert "every value is equal" in shown
    assert 'Raw("uint8", (8, 8))' in shown
    assert "3 (three)" in shown
    assert shown.count("records/s") == 2
    assert "TensorFlow was not imported" in shown
    assert not list(tmp_path.iterdir())
