import subprocess
import sys

import pytest

EXCHANGE = """
example = tensorflow.train.Example.FromString(tfrcodec.encode_example({"a": 7}))
assert example.features.feature["a"].int64_list.value == [7]
assert tfrcodec.decode_example(example.SerializeToString())["a"].tolist() == [7]
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import tensorflow, tfrcodec",
        "import tfrcodec; tfrcodec.decode_example(tfrcodec.encode_example({'a': 1})); import tensorflow",
    ],
)
def test_both_libraries_work_in_either_import_order(imports):
    result = subprocess.run([sys.executable, "-c", imports + EXCHANGE], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
