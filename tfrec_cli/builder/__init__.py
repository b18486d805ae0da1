"""The build command: survey, plan, encode and write."""
