"""The README and the manual say only what works: every snippet runs, and every link leads somewhere."""

import importlib
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
OTHER_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("[a-z]*/README.md"))]

BLOCK = re.compile(
    r"(?P<excuse>^ *<!-- not run: .+ -->\n)?^ *```(?P<language>\w*)\n(?P<code>(?s:.*?))^ *```$", re.MULTILINE
)
# Any other label, such as "bash" or "py", would be a way for code to escape being run.
NOT_CODE = {"text", "json", "csv", "toml", "mermaid"}


def each(pages):
    pages = list(dict.fromkeys(pages))
    return pytest.mark.parametrize("page", pages, ids=[page.relative_to(ROOT).as_posix() for page in pages])


def script_of(text):
    """A page as one Python program, in which each snippet keeps the line number that it has on the page."""
    lines = [""] * (text.count("\n") + 1)
    for block in BLOCK.finditer(text):
        language, code = block["language"], textwrap.dedent(block["code"])
        if block["excuse"] or language in NOT_CODE:
            continue
        assert language in ("python", "sh"), f"label this block python, sh or one of {NOT_CODE}:\n{code}"
        if language == "sh":
            assert not re.search(r"pip install|^make ", code, re.MULTILINE), f"mark as not run:\n{code}"
            code = f"__import__('subprocess').check_call(['bash', '-eo', 'pipefail', '-c', {code!r}])\n"
        first = text.count("\n", 0, block.start("code"))
        lines[first : first + code.count("\n")] = code.splitlines()
    return "\n".join(lines)


def run_page(text, folder):
    script, empty = folder / "page.py", folder / "empty"
    script.write_text(script_of(text), "utf-8")
    empty.mkdir()
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run([sys.executable, script], cwd=empty, env=os.environ | {"PATH": path}).returncode


@each(PAGES)
def test_every_snippet_runs(page, tmp_path, program):
    text = page.read_text("utf-8")
    if "pyspark" in script_of(text):
        program("java")
    assert run_page(text, tmp_path) == 0, f"line numbers in the traceback are those of {page.name}"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("```python\nn = 3\n```\n```sh\necho 4 > a\n```\n```python\nexit(n + int(open('a').read()))\n```", 7),
        ("```sh\nfalse | cat\ntrue\n```", 1),
        ("1. Indented:\n   ```python\n   exit(5)\n   ```", 5),
        ("<!-- not run: it fails -->\n```sh\nfalse\n```\n```python\nexit(6)\n```", 6),
    ],
)
def test_snippets_run_in_order_and_their_failures_are_seen(text, status, tmp_path):
    assert run_page(text, tmp_path) == status


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES + OTHER_PAGES)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_index_lists_every_page():
    index = prose_of(ROOT / "docs" / "README.md")
    assert [page.name for page in MANUAL if f"]({page.name})" not in index] == ["README.md"]


@pytest.mark.parametrize("module", ["", ".convert", ".tf", ".torch", ".spark"])
def test_the_reference_has_every_public_name(module):
    names = importlib.import_module(f"tfrcodec{module}").__all__
    reference = prose_of(ROOT / "docs" / "reference.md")
    assert [name for name in names if not re.search(rf"`{name}\b", reference)] == []
