"""The environment of a vector: which kinds can play there, and hosted instances as its rows."""
