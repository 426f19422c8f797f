"""TextArena's games, hosted as they are."""
