"""Label tables: finding, reading and writing them."""
