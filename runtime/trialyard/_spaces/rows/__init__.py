"""Values of a space as arrays whose first axis is the row. All of it needs NumPy."""
