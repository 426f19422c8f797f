"""Records: one SQLite file that holds every trial, and what is read from it."""
