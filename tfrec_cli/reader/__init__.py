"""Records to tensors in tf.data: the only code that imports TensorFlow."""
