"""The vector executor: many trials in lockstep, a row each, on arrays. It needs NumPy."""
