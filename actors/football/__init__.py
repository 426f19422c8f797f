"""Football teams. Each sees itself attack to the right, so one call can play both sides."""
