"""Read and write TFRecord files without TensorFlow."""

__version__ = "0.1.0"
