"""The compression of stored messages, with Zstandard."""

import threading

import zstandard


class _Contexts(threading.local):
    """Making a context takes longer than a small chunk does, and threads cannot share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(write_checksum=True)
        self.quick_compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(data: bytes, quickly: bool = False) -> bytes:
    return (_contexts.quick_compressor if quickly else _contexts.compressor).compress(data)


def decompress(data: bytes) -> bytes:
    """Undo `compress`, or raise `ValueError`. Format 1's chunks are bare, and are returned so."""
    if not data.startswith(zstandard.FRAME_HEADER):  # no serialized Chunk starts like this
        return data
    stream = _contexts.decompressor.decompressobj()  # it does not trust the size in the header
    try:
        whole = stream.decompress(data)
    except zstandard.ZstdError as error:
        raise ValueError(error) from None
    if not stream.eof:
        raise ValueError("The data is cut short.")
    return whole
