"""Unpacking a compressed image within a limit, so that a small file cannot fill the memory."""

import gzip
import io
import zlib

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.planes import MAX_UNPACKED_BYTES

GZIP_START = b"\x1f\x8b"
# Any file may unpack to this size. Beyond it, the limit is this many times the file's own.
_ALWAYS_BYTES, _MAX_EXPANSION = 64 << 20, 100
_STEP_BYTES = 1 << 20


def room_for(packed_bytes: int) -> int:
    return min(max(_ALWAYS_BYTES, _MAX_EXPANSION * packed_bytes), MAX_UNPACKED_BYTES)


def refuse_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    if unpacked_bytes > (room := room_for(packed_bytes)):
        raise Unreadable(f"the file unpacks to over the limit of {room >> 20:,} MiB for one of its size")


def gunzipped(file: bytes) -> bytes:
    """The file itself, if it is not gzipped."""
    if not file.startswith(GZIP_START):
        return file
    content = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(file)) as stream:
            while piece := stream.read(_STEP_BYTES):
                content.write(piece)
                refuse_expansion(len(file), content.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable("the gzip file is damaged or cut short") from error
    return content.getvalue()
