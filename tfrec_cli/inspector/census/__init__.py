"""The one pass that counts everything that a report says."""
