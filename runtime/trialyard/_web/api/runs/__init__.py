"""The routes that start runs, read their results, list trials and judge samples."""
