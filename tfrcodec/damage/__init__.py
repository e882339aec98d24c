"""Check a source for damage, and save what is intact."""

from tfrcodec.damage.checking import DamageReport, verify
from tfrcodec.damage.saving import repair

__all__ = ["DamageReport", "repair", "verify"]
