"""Cogment's protocol: one gRPC stream for each participant of each trial."""
