"""Blocks of Example and SequenceExample payloads, to and from columns and rows. No I/O."""
