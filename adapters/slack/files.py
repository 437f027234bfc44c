"""Downloads the files of a message. The bot's token goes to Slack's own hosts only."""

from contextlib import suppress

import aiohttp
from yarl import URL

from adapters.slack.api import Api, Json
from adapters.slack.content import file_name
from bot.domain import limits
from bot.domain.errors import PlatformError
from bot.domain.messages import Attachment

_SLACK_DOMAINS = ("slack.com", "slack-gov.com")
_MAX_BYTES = max(limits.IMAGE_BYTES, limits.TEXT_FILE_BYTES, limits.DOCUMENT_FILE_BYTES)
_REDIRECTS = 3
_LOGIN_PAGE = "Slack answered with its login page: the app needs the scope files:read"


async def attachment(api: Api, file: Json, *, look_up: bool) -> Attachment:
    """Without `look_up`, it makes no call until the file is read."""
    if look_up:
        file = await _completed(api, file)

    async def read() -> bytes:
        return await _download(api, file if look_up else await _completed(api, file))

    return Attachment(file_name(file), file.get("mimetype") or "", int(file.get("size") or 0), read)


async def _completed(api: Api, file: Json) -> Json:
    if file.get("id") and not _address(file):  # It is still being processed, or belongs to another organisation.
        with suppress(PlatformError):
            file = (await api.read("files.info", file=file["id"], max_wait=2))["file"]
    return file


def is_slacks(api_url: str, address: str) -> bool:
    """Says whether a URL is on Slack's own hosts, or on the configured API's."""
    try:
        url, api = URL(address), URL(api_url)
        if (url.scheme, url.host, url.port) == (api.scheme, api.host, api.port):
            return True
    except ValueError:
        return False
    return url.scheme == "https" and any(f".{url.host}".endswith(f".{domain}") for domain in _SLACK_DOMAINS)


def _address(file: Json) -> str:
    return str(file.get("url_private_download") or file.get("url_private") or "")


async def _download(api: Api, file: Json) -> bytes:
    address = _address(file)
    headers = {"Authorization": f"Bearer {api.client.token}"}
    try:
        for _ in range(_REDIRECTS + 1):
            if file.get("is_external") or not is_slacks(api.url, address):
                raise PlatformError("the file is not kept by Slack")
            async with api.http.get(address, headers=headers, proxy=api.client.proxy, allow_redirects=False) as answer:
                if answer.status not in (301, 302, 303, 307, 308):
                    return await _content(answer, file)
                address = str(answer.url.join(URL(answer.headers.get("Location", ""))))
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise PlatformError(f"Slack did not hand over the file ({type(error).__name__})") from None
    raise PlatformError(_LOGIN_PAGE)


async def _content(answer: aiohttp.ClientResponse, file: Json) -> bytes:
    if answer.status != 200:
        raise PlatformError(f"Slack did not hand over the file (HTTP {answer.status})")
    data = bytearray()
    async for chunk in answer.content.iter_any():
        data += chunk
        if len(data) > _MAX_BYTES:
            raise PlatformError(f"the file is larger than {_MAX_BYTES:,} bytes")
    if answer.content_type == "text/html" and len(data) != file.get("size"):
        raise PlatformError(_LOGIN_PAGE)
    return bytes(data)
