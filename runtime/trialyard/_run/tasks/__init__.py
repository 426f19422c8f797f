"""What an evaluation plays: its tasks, from a file or from Python, and its variants."""
