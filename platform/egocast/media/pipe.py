"""Handing bytes, as they arrive, to a decoder that expects to read them itself."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread


class Pipe:
    """Runs `consume` on a thread that takes turns with the caller, so they never run at once."""

    def __init__(self, consume: Callable[["Pipe"], None]) -> None:
        self._pieces: SimpleQueue[bytes] = SimpleQueue()
        self._pauses: SimpleQueue[None] = SimpleQueue()
        self._unread, self._is_closed = memoryview(b""), False
        self._outcome: Future[None] = Future()
        Thread(target=self._run, args=[consume], daemon=True).start()
        self._pauses.get()

    def write(self, piece: bytes) -> None:
        """Return once the consumer has done all that it can. No bytes at all end its input."""
        if not self._outcome.done():
            self._pieces.put(piece)
            self._pauses.get()
        if self._outcome.done():
            self._outcome.result()

    def read(self, size: int) -> bytes:
        if not self._unread and not self._is_closed:
            self._pauses.put(None)
            self._unread = memoryview(self._pieces.get())
            self._is_closed = not self._unread
        taken, self._unread = self._unread[:size], self._unread[size:]
        return bytes(taken)

    def _run(self, consume: Callable[["Pipe"], None]) -> None:
        try:
            consume(self)
            self._outcome.set_result(None)
        except Exception as error:
            self._outcome.set_exception(error)
        finally:
            for _ in range(2):  # For the writer, and for another thread that ends the input.
                self._pauses.put(None)
