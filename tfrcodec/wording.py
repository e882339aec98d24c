"""Numbers and outside text, put into words for people."""

from __future__ import annotations


def printable(text: object) -> str:
    """Return `text` with control, direction and other invisible characters spelt out as escapes."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def plural(count: int, noun: str) -> str:
    """Return such as "1 record" or "1,024 records"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def byte_size(size: float) -> str:
    """Return such as "812 B", "1.5 KB" or "51 MB", in powers of 1,000."""
    units = ["B", "KB", "MB", "GB", "TB", "PB"]
    while size >= 999.5 and len(units) > 1:
        size, units = size / 1000, units[1:]
    return f"{size:.1f} {units[0]}" if size < 9.95 and units[0] != "B" else f"{size:.0f} {units[0]}"
