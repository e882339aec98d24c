"""Fuzz the framing and the Example decoder against protobuf: `python -m fuzz --seconds 1200`."""
