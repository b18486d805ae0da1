"""What the values of masks mean, for a build and for other people's records."""
