"""Folders, tables and path lists to samples."""
