"""Many trials at once: admission, deadlines, services and runs."""
