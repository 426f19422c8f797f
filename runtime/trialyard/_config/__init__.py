"""Values that people write, in YAML or JSON, with their locations and their mistakes."""
