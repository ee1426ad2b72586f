"""The records of an Avro file, read within limits on what a file may unpack to and on its values."""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import unpacking

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "deflate": lambda: zlib.decompressobj(-zlib.MAX_WBITS),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}
_SYNC_BYTES = 16
# ZTF's schema nests three deep and has under 400 types. One of its alerts takes some thousands of reads.
_MAX_DEPTH, _MAX_TYPES = 8, 10_000
_MAX_READS_FOR_A_RECORD, _MAX_READS_FOR_A_BYTE = 500_000, 4
_TOO_DEEP = f"the Avro file's schema contains itself, or nests more than {_MAX_DEPTH} deep"
_TOO_MANY_VALUES = "the Avro file holds far more values than alerts of its size would"


class _Block(io.BytesIO):
    """A block that can be read only so many times, which bounds the values that fastavro makes of it."""

    reads_left = 0

    def read(self, size: int | None = -1, /) -> bytes:
        if self.reads_left <= 0:
            raise Unreadable(_TOO_MANY_VALUES)
        self.reads_left -= 1
        return io.BytesIO.read(self, size)


def records_in(file: bytes) -> Iterator[Any]:
    """fastavro would unpack each block whole, whatever its size, so the blocks are unpacked here."""
    import fastavro

    stream, unpacked_bytes = io.BytesIO(file), 0
    reads_left = _MAX_READS_FOR_A_RECORD + _MAX_READS_FOR_A_BYTE * len(file)

    def read(source: io.BytesIO, schema: Any) -> Any:
        return fastavro.schemaless_reader(source, schema, None)

    try:
        header = fastavro.reader(stream)  # reads no further than the header until it is iterated
        named: dict[str, Any] = {}
        schema, sync = (
            fastavro.parse_schema(header.writer_schema, named),
            file[: stream.tell()][-_SYNC_BYTES:],
        )
        types = _checked_size(schema, named)
        while stream.tell() < len(file):
            count, packed = read(stream, "long"), read(stream, "bytes")
            if stream.read(_SYNC_BYTES) != sync:
                raise ValueError("a block does not end in the file's marker")
            # One byte more than there is room for shows that a block is too large.
            block = _unpacked(packed, header.codec, unpacking.room_for(len(file)) - unpacked_bytes + 1)
            unpacking.refuse_expansion(len(file), unpacked_bytes := unpacked_bytes + len(block))
            records = _Block(block)
            for _ in range(count):
                records.reads_left = allowed = min(reads_left, _MAX_READS_FOR_A_RECORD)
                yield read(records, schema)
                reads_left -= allowed - records.reads_left + types
                if reads_left < 0:
                    raise Unreadable(_TOO_MANY_VALUES)
    except Unreadable:
        raise
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except Exception as error:  # fastavro has no one error for a damaged file
        raise Unreadable("the Avro file is damaged or truncated") from error


def _checked_size(schema: Any, named: Mapping[str, Any]) -> int:
    """How many types a schema has once its names are written out. It refuses what no reads would bound."""
    # Each type, with how many records and lists it is inside, and whether one of those is a list.
    waiting, types = [(schema, 0, False)], 0
    while waiting:
        each, depth, is_repeated = waiting.pop()
        if depth > _MAX_DEPTH:
            raise Unreadable(_TOO_DEEP)
        if (types := types + 1) > _MAX_TYPES:
            raise Unreadable(f"the Avro file's schema has over {_MAX_TYPES:,} types")
        match named.get(each, each) if isinstance(each, str) else each:
            case list(branches):  # choosing a branch takes a read, so a null is harmless here
                waiting += [(branch, depth, is_repeated) for branch in branches if branch != "null"]
            case {"logicalType": "decimal"}:  # whose cost grows as the square of its length
                raise Unreadable("the Avro file's schema has a decimal, which no alert has")
            case "null" | {"type": "null"} | {"fields": []} | {"type": "fixed", "size": 0} if is_repeated:
                raise Unreadable("the Avro file's schema has a list of values that take no room")
            case {"type": "record" | "error", "fields": fields}:
                waiting += [(field["type"], depth + 1, is_repeated) for field in fields]
            case {"type": "array", "items": inner} | {"type": "map", "values": inner}:
                waiting.append((inner, depth + 1, True))
    return types


def _unpacked(block: bytes, codec: str, at_most: int) -> bytes:
    if codec == "null":
        return block
    if codec not in _DECOMPRESSORS:
        known = ", ".join(_DECOMPRESSORS)
        raise Unreadable(f"the Avro file is compressed with {codec[:20]}; save it with {known} or no codec")
    return bytes(_DECOMPRESSORS[codec]().decompress(block, at_most))
