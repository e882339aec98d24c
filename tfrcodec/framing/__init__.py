"""Bytes to and from blocks of verified records. No I/O, and no knowledge of payloads.

A record is: length (uint64), checksum of the length (uint32), payload, checksum of the payload.
"""
