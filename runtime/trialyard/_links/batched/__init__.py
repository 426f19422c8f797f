"""trialyard's own protocol: one gRPC stream carries all the trials of a service."""
