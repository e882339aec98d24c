"""Feed TensorFlow. It reads and parses the files itself, so no Python runs while it trains."""

from tfrcodec.extras import require

require("tensorflow", "tensorflow")

from tfrcodec.tf.parsing import feature_spec  # noqa: E402
from tfrcodec.tf.pipeline import dataset  # noqa: E402

__all__ = ["dataset", "feature_spec"]
