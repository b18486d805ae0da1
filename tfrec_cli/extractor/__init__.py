"""The extract command."""
