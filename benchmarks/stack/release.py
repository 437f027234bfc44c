"""A copy of a release's source with today's benchmarks in it, so that both versions are measured alike."""

import re
import shutil
import subprocess
from pathlib import Path

RELEASE = "a5e21e5"
ROOT = Path(__file__).parents[2]
_MODULES_THEN = {
    "bot.background.worker": "bot.derive.worker",
    "bot.domain": "bot",
    "bot.domain.messages": "bot.types",
    "bot.domain.places": "bot.places",
    "bot.import_export": "bot.seeding",
    "bot.memory.search.vectors": "bot.recall.vectors",
    "bot.settings.environment": "bot.config",
    "bot.turn.generate": "bot.generation",
}


def check_out(folder: Path) -> Path:
    archive = folder / "release.tar"
    if subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=False).returncode:
        raise SystemExit(f"the benchmark needs a git clone that has the commit {RELEASE}")
    shutil.unpack_archive(archive, tree := folder / RELEASE)
    shutil.rmtree(tree / "benchmarks")
    for file in shutil.copytree(ROOT / "benchmarks", tree / "benchmarks").rglob("*.py"):
        source = file.read_text("utf-8")
        file.write_text(
            re.sub(r"(?m)(?<=^from )\S+", lambda name: _MODULES_THEN.get(name[0], name[0]), source), "utf-8"
        )
    return tree
