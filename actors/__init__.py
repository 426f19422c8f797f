"""Sample actors."""
