"""The generated pages, the locks and the layers stay true to the code."""

import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.settings.environment import VARIABLES, load_config, parse_config
from docs.generate import PAGES, ROOT


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_is_up_to_date(page):
    assert (ROOT / page).read_text("utf-8") == PAGES[page](), "run: scripts/in-venv python docs/generate.py"


def test_the_example_with_every_line_switched_on_gives_the_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})
    Path(".env").write_text(re.sub(r"(?m)^#(?=[A-Z])", "", PAGES[".env.example"]()), "utf-8")
    example, default = load_config(), parse_config({})
    assert example.rules.base == default.rules.base and not example.rules.ceilings
    assert all(getattr(example, entry.name) == getattr(default, entry.name) for entry in VARIABLES.values())


@pytest.mark.parametrize("lock", ["requirements.lock", "requirements-dev.lock"])
def test_a_lock_meets_every_requirement_and_names_no_host(lock):
    project, text = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"], (ROOT / lock).read_text()
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+).*\n +--hash", text)
    extras = [one for extra in project["optional-dependencies"].values() for one in extra if "backscroll" not in one]
    for wanted in map(Requirement, project["dependencies"] + extras * ("dev" in lock)):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"{wanted}: run scripts/lock"
    assert "://" not in text


def test_in_the_core_and_storage_only_the_settings_read_the_environment():
    files = [file for package in ("bot", "storage") for file in (ROOT / package).rglob("*.py")]
    assert [file.name for file in files if re.search(r"\b(environ|getenv)\b", file.read_text("utf-8"))] == [
        "environment.py"
    ]


def test_no_modules_import_each_other_in_a_circle():
    """Imports for types and inside functions count too, and so does the `__init__` of another package."""
    graph = grimp.build_graph("adapters", "bot", "storage", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    for module, imported in imports.items():
        packages = {name.rpartition(".")[0] or name for name in imported}
        imported |= {package for package in packages if not f"{module}.".startswith(f"{package}.")}
    assert set(TopologicalSorter(imports).static_order()) > {"bot.core"}  # a circle is raised, with its modules


def test_every_link_within_the_manual_leads_to_a_file_and_its_heading():
    def prose(page: Path) -> str:
        return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))

    def anchors(page: Path) -> set[str]:
        headings = re.findall(r"(?m)^#+ (.+)", prose(page))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("samples/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
