"""`Space`, the model of an observation, action or config, and its views."""
