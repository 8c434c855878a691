"""What the site generates: its home page, linked files, and the reference's tables."""

import html
import itertools
import os
import re
import typing
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from jc_envs.agents.memories import MemorySettings, catalog
from jc_envs.experiments.planning.spec import RunSpec
from jc_envs.registry import envs
from jc_envs.scripts.main import app
from jc_envs.settings import Settings

DOCS = Path(__file__).parent.resolve()
README = DOCS.parent / "README.md"
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the README as the home page, and a page for each file outside docs/ that is linked."""
    files.append(File.generated(config, "index.md", content=README.read_text("utf-8")))
    linked = {
        (source.parent / link).resolve()
        for source in (README, *DOCS.rglob("*.md"))
        for link in LINK.findall(source.read_text("utf-8"))
    }
    for path in sorted(linked - {README}):
        if path.is_file() and not path.is_relative_to(DOCS):
            title, text = path.relative_to(DOCS.parent).as_posix(), path.read_text("utf-8")
            content = f"# {title}\n\n````{path.suffix.lstrip('.')}\n{text}\n````\n"
            uri = _on_site(path).relative_to(DOCS).as_posix()
            files.append(
                File.generated(config, uri, content=content, inclusion=InclusionLevel.NOT_IN_NAV)
            )
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Point links that work in the repository at the site's pages, and fill in the tables."""
    if page.file.src_uri.startswith("files/"):
        return markdown
    here = DOCS / page.file.src_uri
    source = README if page.is_homepage else here

    def relink(link: re.Match[str]) -> str:
        target = _on_site((source.parent / link[0]).resolve())
        return Path(os.path.relpath(target, here.parent)).as_posix()

    markdown = LINK.sub(relink, markdown)
    for marker, lines in (
        ("<!-- commands -->", lambda: _commands(typer.main.get_command(app), "jc-envs")),
        ("<!-- envs -->", _envs),
        ("<!-- settings -->", lambda: _settings(RunSpec, "Top level")),
        ("<!-- memories -->", _memory_settings),
    ):
        if marker in markdown:
            markdown = markdown.replace(marker, "\n".join(lines()))
    return markdown


def _on_site(path: Path) -> Path:
    if path == README:
        return DOCS / "index.md"
    if path.is_relative_to(DOCS):
        return path
    return DOCS / "files" / f"{path.relative_to(DOCS.parent)}.md"


def _commands(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "list_commands"):
        for child in command.list_commands(None):
            yield from _commands(command.get_command(None, child), f"{name} {child}")
        return
    yield f"\n## {name}\n\n{command.help}\n"
    for panel, options in itertools.groupby(command.params, lambda own: own.rich_help_panel):
        yield f"\n| {panel or 'Options'} | |\n|---|---|"
        for option in options:
            if option.param_type_name == "argument":
                usage = option.name.upper()
            else:
                usage = ", ".join([*option.opts, *option.secondary_opts])
                usage += "" if option.is_flag else f" {option.metavar or option.name.upper()}"
            stated = option.default in (None, "") or option.default is False
            default = "" if stated else f" Default: `{option.default}`."
            yield f"| `{usage}` | {_cell(option.help or '')}{default} |"


def _envs() -> Iterator[str]:
    yield "| id | is | step limit |\n|---|---|---|"
    for env_id, env in envs().items():
        entry_point, step_limit, arguments = env.source, env.step_limit, env.defaults
        if inner := arguments.get("env_id"):
            made = f"[`RecordSelection`][jc_envs.wrappers.RecordSelection] over `{inner}`"
        else:
            made = f"[`{entry_point.partition(':')[2]}`][{entry_point.replace(':', '.')}]"
            made += "".join(f" with `{key}={value!r}`" for key, value in arguments.items())
        yield f"| `{env_id}` | {made} | {step_limit or ''} |"


def _memory_settings() -> Iterator[str]:
    for name, memory in catalog._BY_NAME.items():
        if memory.settings_class is not MemorySettings:
            yield from _settings(memory.settings_class, f"`{name}`", MemorySettings.model_fields)


def _settings(section: type[Settings], title: str, but: Container[str] = ()) -> Iterator[str]:
    yield f"\n## {title}\n\n| key | default | meaning |\n|---|---|---|"
    tables = []
    for key, field in section.model_fields.items():
        if key in but:
            continue
        labelled = typing.get_args(field.annotation)[1:]
        if labelled and _is_settings(labelled[0]) and typing.get_origin(field.annotation) is dict:
            tables.append((labelled[0], f"`[{key}.LABEL]`"))
        elif _is_settings(field.annotation):
            tables.append((field.annotation, f"`[{key}]`"))
        else:
            plain = field.default_factory is None and field.default is not None
            value = str(field.default).lower() if isinstance(field.default, bool) else field.default
            yield f"| `{key}` | {f'`{value}`' if plain else ''} | {_cell(section.meaning(key))} |"
    for table in tables:
        yield from _settings(*table)


def _is_settings(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)


def _cell(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False).replace("|", r"\|")
