"""What one command has added to the store."""

from threading import Lock


class Growth:
    def __init__(self) -> None:
        self._lock = Lock()
        self._bytes = 0
        self._areas: set[str] = set()

    def add(self, size: int) -> None:
        with self._lock:
            self._bytes += size

    def add_area(self, name: str) -> None:
        """Jobs write into it, so it can be measured only afterwards."""
        with self._lock:
            self._areas.add(name)

    def take(self) -> tuple[int, set[str]]:
        with self._lock:
            taken = self._bytes, self._areas
            self._bytes, self._areas = 0, set()
        return taken
