"""What the site generates: its home page, its changelog and the linked files."""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

DOCS = Path(__file__).parent.resolve()
TOP_PAGES = {"index.md": DOCS.parent / "README.md", "changelog.md": DOCS.parent / "CHANGELOG.md"}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the README, the changelog, and a page for each other linked file outside docs/."""
    for uri, path in TOP_PAGES.items():
        files.append(File.generated(config, uri, content=path.read_text("utf-8")))
    linked = {
        (source.parent / link).resolve()
        for source in (*TOP_PAGES.values(), *DOCS.rglob("*.md"))
        for link in LINK.findall(source.read_text("utf-8"))
    }
    for path in sorted(linked.difference(TOP_PAGES.values())):
        if path.is_file() and not path.is_relative_to(DOCS):
            title, text = path.relative_to(DOCS.parent).as_posix(), path.read_text("utf-8")
            content = f"# {title}\n\n````{path.suffix.lstrip('.')}\n{text}\n````\n"
            uri = _on_site(path).relative_to(DOCS).as_posix()
            files.append(
                File.generated(config, uri, content=content, inclusion=InclusionLevel.NOT_IN_NAV)
            )
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Point links that work in the repository at the site's pages."""
    if page.file.src_uri.startswith("files/"):
        return markdown
    here = DOCS / page.file.src_uri
    source = TOP_PAGES.get(page.file.src_uri, here)

    def relink(link: re.Match[str]) -> str:
        target = _on_site((source.parent / link[0]).resolve())
        return Path(os.path.relpath(target, here.parent)).as_posix()

    return LINK.sub(relink, markdown)


def _on_site(path: Path) -> Path:
    for uri, source in TOP_PAGES.items():
        if path == source:
            return DOCS / uri
    if path.is_relative_to(DOCS):
        return path
    return DOCS / "files" / f"{path.relative_to(DOCS.parent)}.md"
