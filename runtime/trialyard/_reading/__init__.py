"""What people write, in YAML or JSON, read into values and messages with clear complaints."""
