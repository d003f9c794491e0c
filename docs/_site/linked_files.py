"""Makes a page of each script that the manual links to, so that it can be read in the site."""

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.matching import get_matching_files

LANGUAGES = {".py": "python", ".sh": "bash", ".toml": "toml"}


def include_linked(app: Sphinx, config: Config) -> None:
    root = Path(app.srcdir)
    pages = get_matching_files(root, config.include_patterns, config.exclude_patterns)
    for page in [root / name for name in pages if name.endswith(".md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            if Path(link).suffix in LANGUAGES:
                target = (page.parent / link).resolve().relative_to(root)
                config.include_patterns.append(target.as_posix())


def as_markdown(app: Sphinx, docname: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(docname))
    if language := LANGUAGES.get(path.suffix):
        unlisted = "" if path.parent.name == "examples" else "---\norphan: true\n---\n"
        place = f"This is `{docname}{path.suffix}` in the checkout."
        source[0] = f"{unlisted}# {path.name}\n\n{place}\n\n`````{language}\n{source[0]}`````\n"


def setup(app: Sphinx) -> None:
    for suffix in LANGUAGES:
        app.add_source_suffix(suffix, "markdown")
    app.connect("config-inited", include_linked)
    app.connect("source-read", as_markdown)
