"""Shuffle and split sources of any size. Payloads are copied untouched."""

from tfrcodec.reorder.shuffling import shuffle
from tfrcodec.reorder.splitting import split

__all__ = ["shuffle", "split"]
