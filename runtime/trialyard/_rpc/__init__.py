"""The gRPC services: an orchestrator's, and the datastore, registry and directory."""
