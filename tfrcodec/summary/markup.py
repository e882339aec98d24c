"""HTML in which every string is text, unless `tag` made it."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from tfrcodec.wording import printable

_VOID = ("img", "input", "meta", "link")


class Html(str):
    """Markup, which `tag` passes on as it is."""


def tag(selector: str, *children: Any, **attributes: Any) -> Html:
    """Return an element. `selector` is like "div.card", and `data_name` gives the attribute `data-name`.

    Children may be nested in lists. A child or an attribute that is None is left out.
    """
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    pairs = [
        f' {key.replace("_", "-")}="{_text(value)}"' for key, value in attributes.items() if value is not None
    ]
    opening = f"<{name}{''.join(pairs)}>"
    return Html(opening if name in _VOID else f"{opening}{_content(children)}</{name}>")


def _content(child: Any) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, Iterable) and not isinstance(child, str):
        return "".join(map(_content, child))
    return "" if child is None else _text(child)


def _text(value: Any) -> str:
    return "\n".join(escape(printable(line)) for line in str(value).split("\n"))


def table(header: Iterable[Any], rows: Iterable[Html]) -> Html:
    head = tag("thead", tag("tr", (tag("th", cell, scope="col") for cell in header)))
    return tag("div.scroll", tag("table", head, tag("tbody", rows)), tabindex=0)
