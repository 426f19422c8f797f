"""Two-a-side football on a grid, as a vector class. Its rules are in docs/football.md."""
