"""Every dataset-wide decision: channels, mask meaning, splits and chunks."""
