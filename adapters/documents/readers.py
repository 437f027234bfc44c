"""Hands the core its loaders and the converter. They are imported when a source is first read."""

from collections.abc import Collection
from pathlib import Path

from bot.domain.documents import Document, Fetched, Kind, Loader


class DocumentReaders:
    def __init__(self, private_hosts: Collection[str]) -> None:
        self._private_hosts = private_hosts

    def site_address(self, typed: str) -> str:
        from adapters.documents.addresses import source_address

        return source_address(typed)

    def open(self, kind: Kind, address: str, base: str) -> Loader:
        from adapters.documents.folder import Folder
        from adapters.documents.site import SiteLoader

        return Folder(Path(address), base) if kind == "folder" else SiteLoader(address, self._private_hosts)

    async def convert(self, fetched: Fetched) -> Document:
        from adapters.documents.convert import convert

        return await convert(fetched)
