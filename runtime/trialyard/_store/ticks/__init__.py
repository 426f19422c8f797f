"""Ticks as they are stored: chunks, blocks of a vector, and their indexes."""
