"""Limits on input, each far above what real data needs."""

# Protobuf cannot hold a larger message. It also bounds what one compressed record may inflate to.
MAX_RECORD_BYTES = 2**31 - 1

# Distinct feature names in one schema, given or inferred.
MAX_FEATURES = 1_000_000

# Absent values that columns may spell out beyond ten for each present one. Without this bound,
# a new key in every record would need memory that grows with the square of the file.
MAX_ABSENT_CELLS = 200_000_000

# Values that one serialized tensor may stand for by repeating its last. `serialize_tensor` never does that.
MAX_REPEATED_VALUES = 2**22
