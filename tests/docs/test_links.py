"""Every link leads somewhere, and every page can be reached."""

import re
import subprocess
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from manual import PAGES, ROOT, tokens


def links(page):
    """The file and the anchor of each link and picture within the project."""
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    urls = [url for url in map(urlsplit, filter(None, targets)) if not url.scheme]
    return [
        ((page.parent / url.path).resolve() if url.path else page, url.fragment) for url in urls
    ]


def anchors(page):
    pairs = pairwise(tokens(page))
    headings = [text.content for start, text in pairs if start.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists()
        assert not anchor or anchor in anchors(file)


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert set(PAGES) - listed == {ROOT / "README.md"}


def test_the_source_names_only_pages_that_exist():
    search = ["git", "grep", "-hoE", r"docs/[a-z/-]+\.md", "--", ":!tests/released"]
    named = subprocess.check_output(search, cwd=ROOT, text=True).split()
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < 28_000
