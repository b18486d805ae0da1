"""The public calls, each composed from the layers below."""
