import asyncio
import gzip
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from selectolax.lexbor import LexborHTMLParser
from yarl import URL

from adapters.documents import fetching
from adapters.documents.addresses import is_public, source_address
from adapters.documents.site import SiteLoader
from bot.domain.errors import InputError, PlatformError
from bot.settings.environment import parse_config
from tests.fakes.fake_site import FakeSite, page


@pytest.fixture
async def site():
    async with FakeSite() as server:
        yield server


@asynccontextmanager
async def loading(site, address="/docs/"):
    loader = SiteLoader(site.url + address if address.startswith("/") else address, [site.host])
    try:
        yield loader
    finally:
        await loader.close()


async def read(site, address="/docs/"):
    """Returns the paths of the pages that a job would keep."""
    async with loading(site, address) as loader:
        kept = set()
        queue = list(await loader.listed())
        for one in queue:
            if fetched := await loader.fetch(one, ""):
                if not fetched.duplicate:
                    kept.add(URL(loader.follows(fetched.address) or one).path)
                hrefs = (node.attributes["href"] for node in LexborHTMLParser(fetched.data).css("a[href]"))
                for href in (*hrefs, *fetched.links):
                    link = loader.follows(str(URL(fetched.address).join(URL(href))))
                    if link and link not in queue:
                        queue.append(link)
        return kept


def linking(*links, title="Page", language="en"):
    return page(title, {"Part": "Text."}, links, language)


def sitemap(*addresses, kind="urlset"):
    return f"<{kind}>{''.join(f'<url><loc>{address}</loc></url>' for address in addresses)}</{kind}>"


@pytest.mark.parametrize("typed", ["/docs", "/docs/", "/docs/index.html#top", "{host}/docs/?utm_source=x", "/old/"])
async def test_a_site_is_what_lies_under_its_address_however_that_is_typed(site, typed):
    noise = ("/blog/", "/docs-old/", "logo.png", "_sources/a.rst.txt", "genindex.html", "search.html", "mailto:a@b.c")
    site.redirects["/old/"] = "/docs/"
    site.pages |= {
        "/docs/": linking("a.html?highlight=x#part", "b/index.html", "drafts/c.html", "search/", *noise),
        "/docs/a.html": linking("index.html"),
        "/docs/b/": linking(),
        "/docs/search/": linking(title="Search"),
        "/docs/search.html": '<script src="searchtools.js"></script>',
        "/robots.txt": "\ufeffUser-agent: backscroll\nDisallow: /*/drafts/",
    }
    assert await read(site, typed.format(host=site.host)) == {"/docs/", "/docs/a.html", "/docs/b/", "/docs/search/"}
    assert not {"/blog/", "/docs-old/", "/docs/logo.png", "/docs/drafts/c.html"} & set(site.requested)


async def test_a_start_that_leads_deeper_keeps_its_breadth_and_a_page_stays_one_page(site):
    site.pages |= {
        "/docs/": '<meta http-equiv="Refresh" content="0; url=start/intro.html">',
        "/docs/start/intro.html": linking("../b.html"),
        "/docs/b.html": linking(),
    }
    assert await read(site) == {"/docs/start/intro.html", "/docs/b.html"}
    assert await read(site, "/docs/start/intro.html") == {"/docs/start/intro.html"}


@pytest.mark.parametrize("typed", ["/docs/", "/sitemap.xml"])
async def test_sitemaps_are_read_through_indexes_and_gzip_with_no_page_at_the_start(site, typed):
    site.pages |= {
        "/sitemap.xml": sitemap(f"{site.url}/missing.xml", f"{site.url}/a.xml.gz", kind="sitemapindex"),
        "/a.xml.gz": gzip.compress(sitemap(f"https://{site.host}/docs/a", f"<![CDATA[{site.url}/docs/b]]>").encode()),
        "/docs/a": linking(),
        "/docs/b": linking(),
    }
    assert await read(site, typed) == {"/docs/a", "/docs/b"}


async def test_a_sitemap_that_is_down_leaves_the_links_and_marks_the_list_as_partial(site):
    site.pages["/docs/"], site.statuses["/sitemap.xml"] = linking(), 500
    async with loading(site) as loader:
        assert await loader.listed() == [f"{site.url}/docs/"] and loader.partial


@pytest.mark.parametrize("typed", ["/docs/", "/docs/llms.txt"])
async def test_markdown_twins_do_not_double_the_pages(site, typed):
    site.pages |= {
        "/docs/llms.txt": f"# Club\n- [A]({site.url}/docs/a.md): first\n- [B](b.html.md)\n- [C](/docs/c.md)",
        "/docs/a/": linking("../a.md", "../b.html"),
        "/docs/b.html": linking(),
        **dict.fromkeys(("/docs/a.md", "/docs/b.html.md", "/docs/c.md"), "# Page"),
    }
    assert await read(site, typed) == {"/docs/a/", "/docs/b.html", "/docs/c.md"}


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    "editions",
    [
        ("/en/latest/", "/en/stable/", "/en/v1.2/", "/fr/latest/"),
        ("/1.10/", "/1.9/", "/dev/"),
        ("/docs/", "/docs/next/", "/docs/2.x/", "/zh-Hans/docs/", "/fr/docs/next/"),
    ],
)
async def test_one_edition_of_a_page_is_kept_and_so_is_a_page_that_only_another_has(site, editions, listed):
    names = [f"p{number}.html" for number in range(12 if listed else 2)]
    for edition in editions:
        site.pages[edition] = linking(*names, "only.html", *editions)
        site.pages |= {edition + name: linking(title=name) for name in names}
    site.pages[only := f"{editions[-1]}only.html"] = linking()
    if listed:
        site.pages["/sitemap.xml"] = sitemap(*(site.url + path for path in site.pages))
    if "latest" in editions[0]:
        site.redirects["/"] = editions[0]
    else:
        site.pages["/"] = linking(*reversed(editions), title="Home")
    assert await read(site, "/") - {"/"} == {only, editions[0], *(editions[0] + name for name in names)}
    assert not listed or editions[1] + names[0] not in site.requested


async def test_a_name_that_only_looks_like_an_edition_loses_no_page(site):
    paths = ("it/", "it/setup", "next/setup", "setup", "releases/1.2/notes", "releases/1.3/notes", "1.2/", "1.3/")
    site.pages |= {f"/docs/{path}": linking(title=f"About {path}") for path in paths}
    site.pages |= {
        "/docs/": linking(*paths, "install", "dev/install"),
        "/docs/install": page("Install", {"Members": "Get the app from your phone's store."}),
        "/docs/dev/install": page("Install", {"Tools": "Clone it, then run make."}),
    }
    assert await read(site) == set(site.pages)


async def test_a_better_edition_that_nothing_links_to_is_read_in_the_others_place(site):
    site.pages |= {"/docs/": linking("fr/a"), "/docs/fr/a": linking(title="Une", language="fr"), "/docs/a": linking()}
    assert await read(site) == {"/docs/", "/docs/a"}


async def test_a_folders_index_is_read_where_the_server_refuses_misses_or_lists_the_folder(site):
    site.statuses["/docs/"], site.pages["/docs/b/"] = 403, "<title>Index of /docs/b</title>"
    site.pages |= {
        "/docs/index.html": linking("a/index.html"),
        "/docs/a/index.html": linking("../b/index.html"),
        "/docs/b/index.html": linking("c.html"),
        "/docs/b/c.html": linking(),
    }
    assert await read(site) == {"/docs/", "/docs/a/", "/docs/b/", "/docs/b/c.html"}


async def test_an_unchanged_page_is_not_sent_again_even_to_a_new_loader(site):
    site.pages["/docs/"] = linking()
    async with loading(site) as first, loading(site) as second:
        fetched = await first.fetch(f"{site.url}/docs/", "")
        assert (await second.fetch(fetched.address, fetched.version)).data is None


async def test_sources_share_a_few_connections_wait_when_asked_and_keep_no_cookie(site):
    running, counts, times = set(), [], []

    async def slow(request):
        assert request.headers["User-Agent"].startswith("Backscroll/") and "Cookie" not in request.headers
        running.add(id(request))
        counts.append(len(running))
        await asyncio.sleep(0.02)
        running.remove(id(request))
        return web.Response(text=linking(), content_type="text/html", headers={"Set-Cookie": "a=b"})

    async def busy(request):
        times.append(time.monotonic())
        return await slow(request) if times[1:] else web.Response(status=429, headers={"Retry-After": "1"})

    site.handlers |= {"/docs/": slow, "/docs/busy": busy}
    async with loading(site) as one, loading(site) as two:
        assert all(await asyncio.gather(*(each.fetch(f"{site.url}/docs/", "") for each in (one, two) * 6)))
        assert await one.fetch(f"{site.url}/docs/busy", "")
    assert max(counts) == fetching.CONNECTIONS and times[1] - times[0] >= 1


async def test_a_crawl_delay_parts_the_requests(site):
    site.pages |= {"/docs/": linking(), "/robots.txt": "User-agent: *\nCrawl-delay: 0.03"}
    started = time.monotonic()
    await read(site)
    assert time.monotonic() - started >= 0.03 * (len(site.requested) - 2) > 0.1


@pytest.mark.parametrize(
    ("arrange", "error", "cause"),
    [
        ({}, InputError, "not found"),
        ({"statuses": {"/docs/": 401, "/robots.txt": 401}}, InputError, "login"),
        ({"redirects": {"/docs/": "/accounts/login/?next=/docs/"}}, InputError, "login"),
        ({"pages": {"/docs/": '<form><input name="p" type="password"></form>'}}, InputError, "login"),
        ({"redirects": {"/docs/": "/docs/"}}, InputError, "without end"),
        ({"redirects": {"/docs/": "file:///nothing"}}, InputError, "no http"),
        ({"pages": {"/docs/": "x", "/robots.txt": "User-agent: *\nDisallow: /"}}, InputError, "robots.txt forbids"),
        ({"pages": {"/docs/": "x"}, "statuses": {"/robots.txt": 500}}, PlatformError, "down"),
        ({"pages": {"/docs/": gzip.compress(bytes(2 << 20))}}, InputError, "too large"),
    ],
)
async def test_a_refusal_names_its_cause(site, monkeypatch, arrange, error, cause):
    monkeypatch.setattr(fetching, "PAGE_BYTES", 1 << 20)
    vars(site).update(arrange)
    with pytest.raises(error, match=cause):
        await read(site)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
async def test_a_private_host_is_not_reached_by_any_way(site, monkeypatch, host):
    async with FakeSite() as inner:
        address = inner.url.replace("127.0.0.1", host)
        monkeypatch.setenv("http_proxy", inner.url)
        site.redirects["/moved"] = address
        site.pages |= {
            "/docs/": linking(),
            "/robots.txt": f"Sitemap: {address}/sitemap.xml",
            "/sitemap.xml": sitemap(f"{address}/more.xml", kind="sitemapindex"),
        }
        assert await read(site) == {"/docs/"}
        site.redirects["/robots.txt"] = address
        assert await read(site) == {"/docs/"}
        for typed in (address, "/moved"):
            with pytest.raises(InputError, match="private address"):
                await read(site, typed)
        assert not inner.requested


def test_only_the_open_internet_is_public():
    inner = "0.0.0.0 10.0.0.1 100.64.0.1 169.254.0.1 192.0.0.9 224.0.0.1 240.0.0.1 :: ::1 fe80::1%1 fd00::1 fec0::1"
    wrapped = "::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 ff0e::1"
    assert not [address for address in f"{inner} {wrapped}".split() if is_public(address)]
    assert all(map(is_public, ("93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34", "64:ff9b::93.184.216.34")))


@pytest.mark.parametrize(
    "typed",
    ["", "/srv/a.md", "README.md", "//a.test/", "file:///a", "ftp://a.test", "https://ada:word@a.test", "two words"],
)
def test_what_is_no_web_address_is_refused_without_being_quoted(typed):
    with pytest.raises(InputError, match=r"no http|no user name") as refusal:
        source_address(typed)
    assert "ada" not in str(refusal.value)


def test_private_hosts_are_read_as_operators_write_them():
    hosts = "Wiki.Corp, https://docs.corp:8443/ 10.0.0.5:80,::1,[fd00::1]:81"
    config = parse_config({"BACKSCROLL_PRIVATE_HOSTS": hosts})
    assert config.private_hosts == ("wiki.corp", "docs.corp:8443", "10.0.0.5:80", "[::1]", "[fd00::1]:81")
    with pytest.raises(InputError, match="hosts"):
        parse_config({"BACKSCROLL_PRIVATE_HOSTS": "10.0.0.0/8"})
