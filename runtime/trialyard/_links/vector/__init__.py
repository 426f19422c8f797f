"""The vector link: a stream for each served participant of a vector, with a frame for each call."""
