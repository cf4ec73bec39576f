import re

import pytest

from tests.docs.manual import DOCS, PAGES, TOP, name_of, prose

SOURCES = ["lab", "benchmarks", "images", "plans", "domains", "scripts", ".github"]


def links(page):
    """Each as a file and an anchor."""
    targets = (each.partition("#") for each in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, to) for path, _, to in targets]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [(f, to) for f, to in links(page) if not f.exists() or (to and to not in anchors(f))]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {file for file, _ in links(TOP / "README.md")} >= set(DOCS.glob("*.md"))


def test_the_pages_that_the_source_names_exist():
    files = [TOP / "Vagrantfile", *(f for top in SOURCES for f in (TOP / top).rglob("*"))]
    texts = (f.read_text(errors="replace") for f in files if f.is_file() and f.suffix != ".pyc")
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w-]+\.md", text)}
    assert named
    assert {name for name in named if not (TOP / name).exists()} == set()
