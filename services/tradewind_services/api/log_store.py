"""Attempts' logs, one file each, kept outside the database."""

import asyncio
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from tradewind.internal.v1.data_service_pb2 import AppendLogsRequest
from tradewind.limits import MIB
from tradewind.settings import SettingsError
from tradewind_services.refusal import Refusal

_ATTEMPT_ID = re.compile("[0-9a-f]{20,40}")
_GAP_NOTE = b"\n[A part of this log was lost.]\n"
_LONGEST_GAP = 256 * MIB


class LogStore:
    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = fsspec.core.url_to_fs(url)
        except (ImportError, ValueError) as error:
            raise SettingsError(f"TRADEWIND_LOGS_URL cannot be used: {error}") from None
        # One writer, so that a chunk and its retry are never appended side by side.
        self._writer = ThreadPoolExecutor(1, "log-writer")

    async def append(self, team: str, chunks: Iterable[AppendLogsRequest.Chunk]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(
                self._writer, self._append, team, chunks
            )
        except OSError as error:
            message = f"Logs cannot be written to {self._root}: {error.strerror or error}."
            raise Refusal("RESOURCE_EXHAUSTED", message) from None

    async def read(self, team: str, attempt_id: str, offset: int, most: int = MIB) -> bytes:
        """The next piece from `offset`; empty at the end of what has arrived."""
        path = self._path(team, attempt_id)
        try:
            data: bytes = await asyncio.to_thread(self._files.cat_file, path, offset, offset + most)
        except FileNotFoundError:
            return b""
        return data

    async def size(self, team: str, attempt_id: str) -> int:
        """How much has arrived."""
        path = self._path(team, attempt_id)
        # An object store's listing is cached, and the log may have grown since.
        self._files.invalidate_cache(path)
        try:
            size: int = await asyncio.to_thread(self._files.size, path)
        except FileNotFoundError:
            return 0
        return size

    async def delete(self, team: str, attempt_ids: Iterable[str]) -> None:
        def remove() -> None:
            for attempt_id in attempt_ids:
                with suppress(FileNotFoundError):
                    self._files.rm_file(self._path(team, attempt_id))

        try:
            await asyncio.to_thread(remove)
        except OSError as error:
            raise Refusal("INTERNAL", f"Logs cannot be deleted: {error.strerror}.") from None

    def _path(self, team: str, attempt_id: str) -> str:
        if not _ATTEMPT_ID.fullmatch(attempt_id):
            raise Refusal("INVALID_ARGUMENT", f"{attempt_id[:60]!r} is not an attempt's id.")
        # Ids count upwards, so a folder holds at most 4,096 logs that were written together.
        return f"{self._root}/{team}/{attempt_id[:-3]}/{attempt_id}.log"

    def _open_at_end(self, path: str) -> tuple[BinaryIO, int]:
        # Each attempt has a file, and fsspec would cost more than a short task does.
        if isinstance(self._files, LocalFileSystem):
            file = open(path, "ab")  # noqa: SIM115
            return file, file.tell()
        size = self._files.size(path) if self._files.exists(path) else 0
        return self._files.open(path, "ab"), size

    def _append(self, team: str, chunks: Iterable[AppendLogsRequest.Chunk]) -> None:
        folders = set()
        for chunk in chunks:
            path = self._path(team, chunk.attempt_id)
            if (folder := path.rpartition("/")[0]) not in folders:
                folders.add(folder)
                self._files.makedirs(folder, exist_ok=True)
            file, size = self._open_at_end(path)
            gap = chunk.offset - size
            with file:
                if gap > 0:
                    # Filled, so that later offsets stay true.
                    file.write(_GAP_NOTE.rjust(min(gap, _LONGEST_GAP))[-gap:])
                file.write(chunk.data[max(-gap, 0) :])
