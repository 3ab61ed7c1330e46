"""Reading a video that is in a bucket, a range at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from upath import UPath

# Small blocks suit a look at a file's two ends, and large ones a pass through it.
GLANCE_BYTES, PASS_BYTES = 2**18, 2**22
# Sound and picture may lie far apart, and the decoder goes back and forth between them.
BLOCKS_KEPT = 8


class RemoteFile:
    """Keeps a failure to read from FFmpeg, which would take it for damage, or carry on past it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell
        self.failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        if not self.failure:
            try:
                return self._file.read(size)
            except BaseException as error:  # An interrupt cannot pass through FFmpeg either.
                self.failure = error
        return b""


@contextmanager
def open_remote(path: UPath, block_bytes: int) -> Iterator[RemoteFile]:
    """If a read failed, the block ends with that failure, whatever else came of it."""
    with path.open(
        "rb",
        block_size=block_bytes,
        cache_type="blockcache",
        cache_options={"maxblocks": BLOCKS_KEPT},
    ) as file:
        remote = RemoteFile(file)
        try:
            yield remote
        finally:
            if remote.failure:
                raise remote.failure from None
