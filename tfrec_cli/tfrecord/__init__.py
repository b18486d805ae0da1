"""The TFRecord container and tf.train.Example. This package knows nothing of pictures or datasets."""
