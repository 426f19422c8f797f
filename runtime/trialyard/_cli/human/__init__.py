"""The `human` actor at a terminal."""
