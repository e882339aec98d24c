"""Keep credentials out of the names and errors that users see."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

_PUBLIC_OPTIONS = "endpoint|region|host|profile|project|protocol"


def without_credentials(url: str) -> str:
    """Return `url` without its user and password and without a query that is signed or on the web."""
    # A password may hold a slash, but a port before one is no password.
    url = re.sub(r"(?<=://)(?:[^/?#]*|[^/:@]*:(?!:|[0-9]*[/?])[^@]*)@", "", url)
    url = re.sub(r"(?i)\?[^?]*(sig|signature|token)=.*", "", url)
    return re.sub(r"(?i)(https?://[^?#]*)[?#].*", r"\1", url)


def scrubbed(error: Exception, url: str, options: Mapping[str, Any]) -> str:
    """Return another library's `error` as text, without any secret that is in `url` or `options`."""
    from urllib.parse import unquote

    text = str(error) if type(error).__module__ == "builtins" else f"{type(error).__name__}: {error}"
    text = re.sub(r"\w+://[^\s'\"]+", lambda quoted: without_credentials(quoted[0]), text)
    in_url = ["".join(found) for found in re.findall(r"://[^/:@]*:([^@]+)@|[?&][^=&]+=([^&]{8,})", url)]
    for secret in sorted([*_secrets(options), *in_url, *map(unquote, in_url)], key=len, reverse=True):
        text = text.replace(secret, "***")
    return text or type(error).__name__


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from (word for word in [value, *value.split()] if len(word) >= 4)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if not re.search(_PUBLIC_OPTIONS, str(key)):
                yield from _secrets(inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _secrets(inner)
