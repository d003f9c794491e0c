"""Sphinx's settings for the manual. ``scripts/docs.sh`` builds it.

The source folder is the checkout, so a relative link means the same here as on GitHub.
"""

import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path[:0] = [str(DOCS.parent), str(DOCS / "_site")]

from clenvs import __version__  # noqa: E402

project = "clenvs"
release = __version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "docstring_links",
    "generated_tables",
    "linked_files",
]

root_doc = "docs/index"
include_patterns = ["docs/**.md", "README.md", "CONTRIBUTING.md", "scripts/examples/*.py"]
exclude_patterns = [".*", "build", "results"]  # not worth a walk
templates_path = ["_site/templates"]
myst_heading_anchors = 6
highlight_language = "text"
smartquotes_action = "D"  # the dash after a parameter's name; quotes stay straight

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # an array's annotation takes a line, and doesn't tell its shape
napoleon_numpy_docstring = False
napoleon_use_rtype = False
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"clenvs {release}"
html_static_path = ["_site/static"]
html_css_files = ["manual.css"]
html_additional_pages = {"index": "redirect.html"}
html_show_search_summary = False  # a page opened as a file can't fetch them
html_copy_source = False
html_show_copyright = False
