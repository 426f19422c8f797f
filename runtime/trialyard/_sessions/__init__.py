"""Sessions and their events, the host that runs them, and the seat driver."""
