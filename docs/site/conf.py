"""The site: the README, the manual, the tutorials as they are stored, and the API reference.

`make docs` builds it from the top of the repository, so links work there and on the site alike.
"""

import pkgutil
import re

import causalbrl
from causalbrl import models

project, release = "causalbrl", causalbrl.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "tutorials/*.ipynb"]
exclude_patterns = [".*", "build"]

html_theme, html_title = "furo", "causalbrl"
html_extra_path = ["index.html"]
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_show_copyright = html_copy_source = False
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run them
nb_merge_streams = True

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "float,tuple,Mapping,BaseException",
}
add_module_names = False

# Members that the package's own modules call, and users have no need of.
INTERNAL = {
    *("box", "changing", "coding", "extent", "from_layout", "locate", "new_belief"),
    *("replaced", "rows", "tabulated", "unnamed", "with_exits", "with_levels"),
    "is_same",
}


def _contents(app, name, source):
    """Each section of the README that has a table of pages is a part of the site's contents."""
    if name != root_doc:
        return
    for title, body in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", source[0], re.M | re.S):
        pages = [f"{a} <{b}>" for a, b in re.findall(r"^\| \[(.*?)\]\((.*?)\)", body, re.M)]
        if pages:
            source[0] += "\n".join(["\n```{toctree}\n:hidden:", f":caption: {title}", "", *pages])
            source[0] += "\n```\n"


def _reference(app, name, source):
    """Lists what is public today, so that no name can be left out."""
    if name != "docs/reference":
        return
    parts = {"Classes and functions": ["causalbrl"]}
    parts |= {f"cb.{m}": [f"causalbrl.{m}"] for m in ("queries", "plots", "datasets", "theory")}
    parts["The zoo"] = [m.name for m in pkgutil.iter_modules(models.__path__, "causalbrl.models.")]
    for title, modules in parts.items():
        source[0] += f"\n## {title}\n"
        for module in modules:
            if len(modules) > 1:
                source[0] += f"\n### {module.rpartition('.')[2]}\n"
            source[0] += f"\n```{{eval-rst}}\n.. automodule:: {module}\n```\n"


def _plain_bars(app, what, name, target, options, lines):
    """Docstrings write |S| for a size, which Sphinx would read as a substitution."""
    lines[:] = [
        line if line.startswith((">>>", "...")) else re.sub(r"`[^`]*`|(\|)", _escaped, line)
        for line in lines
    ]


def _escaped(match):
    return r"\|" if match[1] else match[0]


def setup(app):
    app.connect("source-read", _contents)
    app.connect("source-read", _reference)
    app.connect("autodoc-process-docstring", _plain_bars)
    app.connect("autodoc-skip-member", lambda app, what, name, *_: name in INTERNAL or None)
