"""A PNG mask's stored values. `inspect --code` prints this function, so it uses nothing of tfrec."""

import struct
import zlib
from typing import Any

import tensorflow as tf


def png_ids(data: Any) -> Any:
    """Returns int32 [H, W, 1]. TensorFlow alone would give a palette's colours, and stretch 2-bit and 4-bit greys."""
    bits, colour_type = tf.unstack(tf.cast(tf.io.decode_raw(tf.strings.substr(data, 24, 2), tf.uint8), tf.int32), 2)

    def indices() -> Any:
        greys = b"PLTE" + bytes(index for index in range(256) for _ in "rgb")
        chunk = struct.pack(">I", 768) + greys + struct.pack(">I", zlib.crc32(greys))
        pixels_at = tf.strings.length(tf.strings.split(data, "IDAT", 1)[0]) - 4
        parts = [tf.strings.substr(data, 0, 33), chunk, tf.strings.substr(data, pixels_at, tf.strings.length(data))]
        return tf.cast(tf.io.decode_png(tf.strings.join(parts), 3)[..., :1], tf.int32)

    def greys() -> Any:
        stretch = tf.gather([257, 21845, 4369, 257, 1], tf.searchsorted([1, 2, 4, 8, 16], [bits])[0])
        return tf.cast(tf.io.decode_png(data, 0, tf.uint16)[..., :1], tf.int32) // stretch

    return tf.cond(colour_type == 3, indices, greys)
