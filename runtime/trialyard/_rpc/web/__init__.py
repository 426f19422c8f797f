"""gRPC-Web: browsers reach the handlers of a gRPC server, over HTTP or a WebSocket."""
