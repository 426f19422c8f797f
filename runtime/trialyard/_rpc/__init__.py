"""The gRPC services of an orchestrator: control, Cogment's lifecycle, and client seats."""
