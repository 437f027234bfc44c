"""A documentation site, with the navigation and footer that real ones repeat on every page."""

import hashlib
import mimetypes
from collections.abc import Awaitable, Callable

from aiohttp import web

from .loopback import Loopback

FOOTER = "CANARYFOOTER0"


def page(title: str, sections: dict[str, str], links: tuple[str, ...] = (), language: str = "en") -> str:
    """Each section's anchor is its heading in lower case."""
    menu = "".join(f'<li><a href="{link}">{link}</a></li>' for link in links)
    body = "".join(f'<h2 id="{name.lower()}">{name}</h2><p>{text}</p>' for name, text in sections.items())
    return (
        f'<!doctype html><html lang="{language}"><head><meta charset="utf-8"><title>{title}</title></head><body>'
        f"<nav><ul>{menu}</ul></nav><main><article><h1>{title}</h1>{body}</article></main>"
        f"<footer>Locker code questions go to {FOOTER}</footer></body></html>"
    )


class FakeSite(Loopback):
    def __init__(self) -> None:
        super().__init__()
        self.pages: dict[str, str | bytes] = {}  # by path
        self.redirects: dict[str, str] = {}
        self.statuses: dict[str, int] = {}
        self.handlers: dict[str, Callable[[web.Request], Awaitable[web.StreamResponse]]] = {}
        self.down = False
        self.etags = True
        self.requested: list[str] = []
        self.app.router.add_get("/{path:.*}", self._serve)

    @property
    def host(self) -> str:
        return self.url.removeprefix("http://")

    def environment(self) -> dict[str, str]:
        return {"BACKSCROLL_PRIVATE_HOSTS": self.host}

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        self.requested.append(path := request.path)
        if self.down or path in self.statuses:
            return web.Response(status=self.statuses.get(path, 503))
        if path in self.handlers:
            return await self.handlers[path](request)
        if path in self.redirects:
            return web.Response(status=302, headers={"Location": self.redirects[path]})
        if (content := self.pages.get(path)) is None:
            return web.Response(status=404)
        body = content.encode() if isinstance(content, str) else content
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()[:16]}"'} if self.etags else {}
        if headers and request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        kind = "text/markdown" if path.endswith(".md") else mimetypes.guess_type(path)[0] or "text/html"
        return web.Response(body=body, content_type=kind, headers=headers)
