"""The live trials of one event loop: admission, deadlines, steering and episodes."""
