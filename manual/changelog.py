"""An MkDocs hook that adds CHANGELOG.md to the site, and keeps the links to and from it."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

NAME = "CHANGELOG.md"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    text = (Path(config.docs_dir).parent / NAME).read_text(encoding="utf-8")
    files.append(File.generated(config, NAME, content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    return markdown.replace(f"../{NAME}", NAME)
