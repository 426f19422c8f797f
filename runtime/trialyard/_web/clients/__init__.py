"""The Python clients of the step API."""
