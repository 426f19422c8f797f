"""The store as a file: opening it, its locks, and noticing that it has moved."""
