"""What is in a set of record files, and what is wrong with it."""
