"""The package under review. Its docstrings say what is right, so keep them exact."""
