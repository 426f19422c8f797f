"""`as_vector_env`: many trials as one Gymnasium vector environment."""
