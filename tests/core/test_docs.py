"""The manual's links lead somewhere, and its example configurations load."""

import re
from pathlib import Path

import pytest

from wattsplit.settings.config import Config, load_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", prose(ROOT / "README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_pages_that_the_source_names_exist():
    folders = ["service", "models", "pretraining", "benchmarks", "deploy", "mosquitto"]
    files = [*ROOT.iterdir(), *(path for name in folders for path in (ROOT / name).rglob("*"))]
    named = {
        page
        for path in files
        if path.suffix in {".py", ".yaml", ".yml", ".toml", ".conf", ".js", ".sh"}
        for page in re.findall(r"docs/[\w-]+\.md", path.read_text())
    }
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("name", ["configuration", "meters", "operations"])
def test_the_example_configurations_load(name, tmp_path):
    for secret in ("token", "broker.password"):
        (tmp_path / secret).write_text("0123456789abcdef")
    blocks = CODE_BLOCK.findall((ROOT / "docs" / f"{name}.md").read_text())
    examples = [text for language, text in blocks if language == "yaml"]
    assert examples
    for example in examples:
        (tmp_path / "wattsplit.yaml").write_text(example)
        assert load_config(tmp_path / "wattsplit.yaml") != Config()
