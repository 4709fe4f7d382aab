"""Reports for the terminal, as JSON, and as a page."""

from lanewise.explain.output.data import to_json
from lanewise.explain.output.page import to_html
from lanewise.explain.output.terminal import show

__all__ = ["show", "to_html", "to_json"]
