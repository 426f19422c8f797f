"""Gymnasium's spaces as a source and a view of the model. Import these on first use."""
