"""Ports for the servers that must be told theirs before they start."""

import socket
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """A port that refuses connections, and that the system gives nobody else during the block.

    Linux lets a server that names it listen there, since both sockets have SO_REUSEADDR.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
