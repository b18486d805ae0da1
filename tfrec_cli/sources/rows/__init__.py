"""Sources that are no folders: each gives its samples as rows, which one function turns into a listing."""
