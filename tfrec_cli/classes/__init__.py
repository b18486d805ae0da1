"""Class tables: how names become ids, and the files that list them."""
