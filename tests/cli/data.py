"""Values that several test modules use."""

import io

import numpy as np
from hypothesis import strategies as st
from PIL import Image

_VALUES = {
    "int64": st.sampled_from([0, 1, -1, 7, 2**63 - 1, -(2**63)]),
    "float32": st.sampled_from([0.0, -0.0, 1.5, -2.25, float("nan"), float("inf")]),
    "bytes": st.sampled_from([b"", b"a", b"a\0", b"ab", b"\xff", b"long " * 40]),
}


def lists_of(kind):
    return st.tuples(st.just(kind), st.lists(_VALUES[kind], max_size=3))


any_feature = st.none() | st.sampled_from(list(_VALUES)).flatmap(lists_of)
any_record = st.dictionaries(st.sampled_from(["a", "b", "é"]), any_feature)
any_feature_lists = st.dictionaries(
    st.sampled_from(["a", "s"]), st.lists(st.none() | lists_of("int64"), max_size=3)
)


def image_file(kind, size=(64, 48), colour=(200, 30, 30), mode="RGB", **options):
    file = io.BytesIO()
    Image.new("RGB", size, colour).convert(mode).save(file, kind, **options)
    return file.getvalue()


def damage(path, position):
    data = np.fromfile(path, np.uint8)
    data[position] ^= 0xFF
    data.tofile(path)
