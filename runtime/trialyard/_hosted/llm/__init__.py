"""Language models as actors."""
