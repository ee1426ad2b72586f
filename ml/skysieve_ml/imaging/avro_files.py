"""The records of an Avro file, read within the limit on what a file may unpack to."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import unpacking

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "deflate": lambda: zlib.decompressobj(-zlib.MAX_WBITS),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
_SYNC_BYTES = 16


def records_in(file: bytes) -> Iterator[Any]:
    """fastavro would unpack each block whole, whatever its size, so the blocks are unpacked here."""
    import fastavro

    stream, unpacked_bytes = io.BytesIO(file), 0

    def read(source: io.BytesIO, schema: Any) -> Any:
        return fastavro.schemaless_reader(source, schema, None)

    try:
        header = fastavro.reader(stream)  # reads no further than the header until it is iterated
        schema, sync = fastavro.parse_schema(header.writer_schema), file[: stream.tell()][-_SYNC_BYTES:]
        while stream.tell() < len(file):
            count, packed = read(stream, "long"), read(stream, "bytes")
            if stream.read(_SYNC_BYTES) != sync:
                raise ValueError("a block does not end in the file's marker")
            # One byte more than there is room for shows that a block is too large.
            block = _unpacked(packed, header.codec, unpacking.room_for(len(file)) - unpacked_bytes + 1)
            unpacking.refuse_expansion(len(file), unpacked_bytes := unpacked_bytes + len(block))
            records = io.BytesIO(block)
            for _ in range(count):
                yield read(records, schema)
    except Unreadable:
        raise
    except Exception as error:  # fastavro has no one error for a damaged file
        raise Unreadable("the Avro file is damaged or truncated") from error


def _unpacked(block: bytes, codec: str, at_most: int) -> bytes:
    if codec == "null":
        return block
    if codec not in _DECOMPRESSORS:
        known = ", ".join(_DECOMPRESSORS)
        raise Unreadable(f"the Avro file is compressed with {codec[:20]}; save it with {known} or no codec")
    return bytes(_DECOMPRESSORS[codec]().decompress(block, at_most))
