"""The files, functions and headings that the manual names are there."""

import ast
import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from tests.helpers import ROOT

# `training/losses.py`, `training/losses.py:hard_loss` or `active/pool.py:Pool.create`.
REFERENCE = re.compile(r"`((?:\w+/)+\w+\.py)(?::([\w.]+))?`")


def definitions(node):
    """The functions, classes and constants of a module or a class, by name."""
    found = {}
    for child in node.body:
        if isinstance(child, ast.FunctionDef | ast.ClassDef):
            found[child.name] = child
        elif isinstance(child, ast.AnnAssign):
            found[ast.unparse(child.target)] = child
        elif isinstance(child, ast.Assign):
            found[ast.unparse(child.targets[0])] = child
    return found


def exists(file, name):
    path = next((x / file for x in (ROOT / "tagkd", ROOT) if (x / file).is_file()), None)
    if path is None:
        return False
    node = ast.parse(path.read_text())
    for word in filter(None, name.split(".")):
        node = definitions(node).get(word)
        if node is None:
            return False
    return True


def dead_references(text):
    return [reference for reference in REFERENCE.findall(text) if not exists(*reference)]


@pytest.mark.parametrize(
    ("page", "least"), [("researchers/methods.md", 40), ("reference/architecture.md", 25)]
)
def test_the_code_that_a_page_names_is_there(page, least):
    text = (ROOT / "docs" / page).read_text()
    assert len(REFERENCE.findall(text)) >= least
    assert dead_references(text) == []


def test_a_wrong_file_function_or_method_is_found():
    text = "`runs/folder.py:Run.stage` `core/run.py` `runs/folder.py:stage`"
    text += " `runs/folder.py:Run.absent`"
    assert dead_references(text) == [
        ("core/run.py", ""),
        ("runs/folder.py", "stage"),
        ("runs/folder.py", "Run.absent"),
    ]


def nodes(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text())
    return SyntaxTreeNode(tokens).walk(include_self=False)


def anchors(page):
    """The page's headings, as GitHub spells them in a link."""
    titles = [node.children[0].content for node in nodes(page) if node.type == "heading"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / (address.path or page.name)
    return target.exists() and (not address.fragment or address.fragment in anchors(target))


def dead_links(page):
    links = [node.attrs.get("href") or node.attrs.get("src") for node in nodes(page)]
    return [link for link in links if link and not leads_somewhere(page, link)]


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")]), ids=lambda page: page.name
)
def test_each_link_leads_to_a_file_and_its_heading(page):
    assert dead_links(page) == []


def test_a_link_to_a_wrong_file_picture_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# What `scan` does, and why\n\n"
        "```sh\n# Comment\n```\n\n"
        "[a](page.md#what-scan-does-and-why) [b](#comment) [c](absent.md) ![d](absent.png)\n"
    )
    assert dead_links(page) == ["#comment", "absent.md", "absent.png"]
