"""Samples to shards: survey, plan, write, publish."""
