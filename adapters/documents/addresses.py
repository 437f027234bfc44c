"""What an address says: how it is spelt, whether it is public, and whether it may be a page."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from bot.domain.errors import InputError

_LONGEST = 2000
_IPV6_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some versions of Python call these global. The last is where Azure's machines reach their host.
_RESERVED = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20", "168.63.129.16/32")))

_BARE_HOST = re.compile(r"([\w-]+(\.[\w-]+)+|localhost|[\w-]+(?=:)|\[.+\])(:\d+)?([/?#]|$)")
_INDEX = re.compile(r"(?<=/)index\.html?$")
_DOCUMENT = re.compile(r"\.(x?html?|php|aspx?|jsp|mdx?|markdown|rst|txt|pdf)$", re.IGNORECASE)
_ASSET = re.compile(
    r"\.(png|jpe?g|gif|svg|webp|avif|ico|bmp|tiff?|css|map|json|xml|rss|atom|inv|woff2?|ttf|otf|eot|mp[34]|webm|mov"
    r"|ogg|wav|zip|t?gz|bz2|xz|zst|tar|7z|rar|whl|jar|exe|msi|dmg|deb|rpm|apk|iso|wasm|epub|ipynb|docx?|xlsx?|pptx?)$",
    re.IGNORECASE,
)
_GENERATED = re.compile(
    r"/(_sources|_static|_images|_modules|_next|cdn-cgi)/"
    r"|/(genindex(-[^/]*)?|py-modindex|modindex|print_page)(\.html|/)?$|/(404\.html|llms(-\w+)?\.txt|robots\.txt)$"
)


def is_public(host: str) -> bool:
    """Says whether an IP address belongs to the open internet."""
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        if address not in _IPV6_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _RESERVED)


def parse(link: str, base: URL | None = None) -> URL | None:
    """Returns None for all but an http or https address. Its fragment and credentials are dropped."""
    try:
        url = URL(link.strip())
        url = base.join(url) if base else url
        if url.scheme in ("http", "https") and url.host and url.port and len(link) <= _LONGEST:
            return URL(str(url.with_user(None).with_path(url.raw_path, encoded=True, keep_query=True)))
    except ValueError:
        pass
    return None


def source_address(typed: str) -> str:
    """Returns the one spelling of what an admin typed. The error never quotes it, since it may hold a password.

    A missing scheme stays missing, because only the site can say whether it has https.
    """
    text = typed.strip().strip("<>`\"'")
    if "@" in re.split(r"[/?#]", re.sub(r"^\w+://", "", text))[0]:
        raise InputError("an address must hold no user name or password; a site that needs a login cannot be read")
    is_host = _BARE_HOST.match(text) and ("/" in text or not _DOCUMENT.search(text))  # `README.md` is a file.
    if not (url := parse(f"https://{text}" if is_host else text)):
        raise InputError(
            f"that is no http or https address of up to {_LONGEST:,} characters, such as `https://docs.example.org/`. "
            "A file can be attached, and only my operator can add one of my machine, with `backscroll knowledge add`"
        )
    query = [(name, value) for name, value in url.query.items() if not name.startswith("utm_")]
    url = without_index(url if len(query) == len(url.query) else url.with_query(query))
    spelt = str(url.with_query(None) if url.path.endswith("/") else url)
    return spelt if has_scheme(text) else spelt.removeprefix("https://")


def has_scheme(address: str) -> bool:
    return bool(re.match(r"https?://", address, re.IGNORECASE))


def at(url: URL, path: str) -> URL:
    return url.with_path(path, encoded=True)


def without_index(url: URL) -> URL:
    return url.with_path(_INDEX.sub("", url.raw_path), encoded=True, keep_query=True)


def folder(url: URL) -> URL:
    return at(url, url.raw_path.rpartition("/")[0] + "/")


def site(url: URL) -> tuple[str, int | None]:
    """Returns what a site's addresses share, whatever their scheme and with or without `www`."""
    return (url.raw_host or "").removeprefix("www.").rstrip("."), None if url.is_default_port() else url.port


def is_under(url: URL, root: URL) -> bool:
    return site(url) == site(root) and f"{url.raw_path}/".startswith(root.raw_path)


def is_document(url: URL) -> bool:
    return bool(_DOCUMENT.search(url.path))


def may_be_page(below: str) -> bool:
    """Rules out assets and generated indexes. The path begins at the source's root."""
    return not ("//" in below or _ASSET.search(below) or _GENERATED.search(below))
