"""Fills in the HTML pages of this package. All text is escaped."""

from typing import Any

import jinja2


def render(name: str, **values: Any) -> str:
    """The page `name`, with `values`."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template(name).render(**values)
