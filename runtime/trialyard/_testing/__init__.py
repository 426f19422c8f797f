"""Mock sessions and the pytest plugin. Nothing is imported here: every pytest run loads it."""
