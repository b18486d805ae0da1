"""load and batches convert records to tensors in tf.data."""
