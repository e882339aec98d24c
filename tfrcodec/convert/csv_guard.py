"""Keep exported text as text: an apostrophe goes before whatever would be read as something else.

Text that already starts with apostrophes gets one more, so that taking one off is exact.
"""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from tfrcodec.convert.csv_cells import MISSING_MARKS

_FORMULA = r"[\s\pZ\x00]*[=+\-@＝＋－＠]|[\t\r\n]"
_FIGURES = r"[\s\pZ\d.,:/%$€£()e+\-−'’]*"
_WORDS = "|".join(
    [*(rf"\Q{mark}\E" for mark in sorted(MISSING_MARKS)), r"true|false|−?(?:nan(?:\(\w*\))?|inf|infinity)"]
)
_NOT_TEXT = rf"(?:{_FORMULA}|(?:{_FIGURES}\d{_FIGURES}|[\s\pZ]*(?:{_WORDS})[\s\pZ]*|\[.*\])$)"


def guard(texts: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(texts, rf"(?is)^'*{_NOT_TEXT}")
    if not risky.true_count:
        return texts
    return pc.if_else(risky, pc.binary_replace_slice(texts, 0, 0, "'"), texts)


def unguard(texts: pa.Array) -> pa.Array:
    if not pc.starts_with(texts, "'").true_count:
        return texts
    guarded = pc.match_substring_regex(texts, rf"(?is)^'+{_NOT_TEXT}")
    return pc.if_else(guarded, pc.binary_replace_slice(texts, 0, 1, ""), texts)


def unguard_name(name: str) -> str:
    return unguard(pa.array([name]))[0].as_py() if name.startswith("'") else name
