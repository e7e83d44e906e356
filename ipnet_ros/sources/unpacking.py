"""The limit on what a compressed bag message or chunk may unpack to."""

import zstandard

from ipnet_ros.camera.depth import MAX_SIDE
from ipnet_ros.errors import InputError

_LARGEST_IMAGE_BYTES = 8 * MAX_SIDE**2  # 64FC1
MAX_UNPACKED_BYTES = _LARGEST_IMAGE_BYTES + 2**22  # A chunk holds other messages too.
_BLOCK_BYTES = 2**20


def check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"compressed data would unpack to {size >> 20} MiB or more, "
            f"past the limit of a {MAX_SIDE} x {MAX_SIDE} image"
        )


def unpack_message(data: bytes) -> bytes:
    """A ROS 2 message's CDR bytes, whether or not the recorder compressed each message."""
    # No CDR starts like a zstd frame, so this needs no metadata.
    if not data.startswith(zstandard.FRAME_HEADER):
        return data
    try:
        declared_size = zstandard.frame_content_size(data)
        size = declared_size if declared_size >= 0 else _measure(data)
        check_unpacked_size(size)
        return zstandard.decompress(data, max_output_size=size)
    except zstandard.ZstdError as error:
        raise InputError(f"the compressed message is damaged ({error})") from error


def _measure(data: bytes) -> int:
    """The unpacked size of a zstd frame that does not declare it, counted up to the limit."""
    size = 0
    with zstandard.ZstdDecompressor().stream_reader(data) as stream:
        while size <= MAX_UNPACKED_BYTES and (block := stream.read(_BLOCK_BYTES)):
            size += len(block)
    return size
