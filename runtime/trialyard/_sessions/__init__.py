"""What user code holds: sessions, their events, and the host that runs them."""
