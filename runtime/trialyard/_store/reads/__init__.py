"""What servers and commands read from a `Store`: pages, documents and live ticks."""
