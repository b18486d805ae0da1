"""load and batches: records to tensors in tf.data."""
