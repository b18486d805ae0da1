"""Pictures, terminal tables and pages, drawn from arrays and plain values."""
