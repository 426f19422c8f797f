"""gRPC plumbing that both protocols share: channels, servers, tokens and TLS."""
