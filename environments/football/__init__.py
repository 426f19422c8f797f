"""Two-a-side football on a grid, as a vector class. Its rules are in docs/samples/football.md."""
