"""The named features of a record, with the one numpy decoder."""
