"""Infers the schema of records that no manifest describes."""
