"""Participants that work on arrays, with a row for each of many trials.

`vector_step` and `batch` have what user code holds, and can be imported without NumPy.
"""
