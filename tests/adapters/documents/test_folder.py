"""The loader for folders and files."""

import os
import shutil
import subprocess

import pytest

from adapters.documents.folder import Folder
from bot.domain.errors import InputError, PlatformError

SITE = "https://a.org/docs"


def write(folder, *names, text="Text"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


async def test_each_page_is_listed_once_and_nothing_outside_the_folder(tmp_path):
    kept = ["README.md", "docs/build/make.rst", "docs/setup.md", "docs/site/own.html", "docs/Über 1.PDF"]
    root = write(tmp_path / "project", *kept, ".env", ".git/a.md", "node_modules/a/README.md", "a.png")
    write(root, "site/setup/index.html", "site/index.html", "versioned_docs/version-1/setup.md", "requirements.txt")
    write(root, "i18n/fr/docusaurus-plugin-content-docs/current/setup.md", "../outside/secret.md")
    links = {"out": "../outside", "out.md": "../outside/secret.md", "circle": ".", "self.md": "self.md"}
    for name, target in {**links, "twice.md": "README.md", "keys.md": ".env"}.items():
        (root / name).symlink_to(target)
    assert sorted(await Folder(root).listed()) == kept
    assert [await Folder(root).fetch(name, "") for name in ("out.md", "keys.md")] == [None, None]


async def test_a_file_is_read_again_only_when_it_has_changed(tmp_path):
    loader = Folder(write(tmp_path, "100%25.md"))
    [address] = await loader.listed()
    first = await loader.fetch(address, "")
    assert (first.data, (await loader.fetch(address, first.version)).data) == (b"Text", None)
    write(tmp_path, "100%25.md", text="Longer")
    assert (await loader.fetch(address, first.version)).data == b"Longer"
    (tmp_path / "100%25.md").unlink()
    assert await loader.fetch(address, first.version) is None


async def test_a_missing_or_empty_folder_is_a_fault(tmp_path):
    write(tmp_path, "a.png")
    for name, cause in (("gone", "No such file"), ("", "has no file of Markdown"), ("a.png", "is not a file of")):
        with pytest.raises(InputError, match=cause):
            await Folder(tmp_path / name).listed()
    with pytest.raises(PlatformError):
        await Folder(tmp_path / "gone").fetch("a.md", "")


@pytest.mark.parametrize(
    ("settings", "base", "page", "text", "link"),
    [
        ("x", "", "a.md", "", ""),
        ("x", SITE, "gym/a b.md", "", f"{SITE}/gym/a%20b/"),
        ("x", f"{SITE}/", "gym/README.md", "", f"{SITE}/gym/"),
        ("x", SITE, "gym/a.rst", "", f"{SITE}/gym/a.html"),
        ("conf.py", SITE, "a.md", "", f"{SITE}/a.html"),
        ("mkdocs.yml", SITE, "docs/index.md", "", f"{SITE}/"),
        (
            "mkdocs.yml",
            "https://github.com/a/b/blob/main",
            "docs/a.md",
            "",
            "https://github.com/a/b/blob/main/docs/a.md",
        ),
        ("docusaurus.config.ts", SITE, "docs/01-gym/02-fees.md", "", f"{SITE}/gym/fees"),
        ("docusaurus.config.ts", "https://a.org", "docs/gym/a.md", "---\nslug: /start\n---\n", f"{SITE}/start"),
    ],
)
async def test_a_link_leads_to_where_the_builder_publishes_the_page(tmp_path, settings, base, page, text, link):
    first = await Folder(write(tmp_path, settings, page, text=text)).fetch(page, "")
    await (loader := Folder(tmp_path, base)).fetch(page, first.version)
    assert loader.link(page) == link


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
async def test_a_page_in_a_checkout_is_as_old_as_its_last_commit_unless_it_was_edited_since(tmp_path):
    write(tmp_path, *(names := ("old.md", "--output=a.md", "$(a) *\t.md", "sub/:!b.md")), "edited.md")
    for words in ("init", "add .", "-c user.name=a -c user.email=a@a.org commit -m a --date 2020-01-01T00:00:00Z"):
        env = {"PATH": os.environ["PATH"]}
        subprocess.run(["git", *words.split()], cwd=tmp_path, env=env, check=True, capture_output=True)
    write(tmp_path, ".gitattributes", text="* filter=own")
    with (tmp_path / ".git/config").open("a") as settings:
        settings.write('[filter "own"]\nclean = touch ran\n')
    loader = Folder(write(write(tmp_path, *names), "edited.md", text="Edit"))
    assert {(await loader.fetch(name, "")).modified for name in names} == {1577836800}
    assert not (tmp_path / "ran").exists()
    assert (await loader.fetch("edited.md", "")).modified == (tmp_path / "edited.md").stat().st_mtime
