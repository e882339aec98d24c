"""Small pieces of graph that the other modules share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

Function = TypeVar("Function", bound=Callable[..., Any])


def plain(function: Function) -> Function:
    """Keep AutoGraph from rewriting a function: ours need none of it, and it takes seconds."""
    return tf.autograph.experimental.do_not_convert(function)


def require_all(condition: Any, message: Any, values: Any) -> Any:
    """Return `values`, which raise `InvalidArgumentError` when used unless all of `condition` holds."""
    check = tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[message])
    with tf.control_dependencies([check]):
        return tf.identity(values)


def rows_in(values: Any) -> Any:
    return tf.shape(values, tf.int64)[0]
