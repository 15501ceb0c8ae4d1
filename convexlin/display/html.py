"""HTML fragments in which users' names stay text. Styles are inline, so that a fragment stands alone."""

from __future__ import annotations

from html import escape

from convexlin.display.palette import BLUE
from convexlin.display.tables import Rows, printable

# Jupyter typesets whatever lies between dollar signs, except inside these classes.
NO_MATH = "tex2jax_ignore mathjax_ignore"
VERDICT_COLOURS = {"optimal": "#00795a", "not_optimal": "#b84a00", "inconclusive": "#666666"}


def html_text(text: object) -> str:
    return escape(printable(text))


def table_html(rows: Rows, *, header: bool = True, numeric: bool = False) -> str:
    """A table whose first column names the rows; with `numeric`, the others are set to the right."""

    def cell(text: str, position: int, heading: bool) -> str:
        tag = "th" if heading else "td"
        style = f"text-align:{'right' if numeric and position else 'left'};padding:2px 14px 2px 0"
        style += ";border-bottom:1px solid #999" if heading else "" if position else ";white-space:nowrap"
        return f'<{tag} style="{style}">{html_text(text)}</{tag}>'

    body = "".join(
        "<tr>" + "".join(cell(text, j, header and i == 0) for j, text in enumerate(row)) + "</tr>"
        for i, row in enumerate(rows)
    )
    style = "border-collapse:collapse;margin:8px 0;line-height:1.4;font-variant-numeric:tabular-nums"
    return f'<table class="{NO_MATH}" style="{style}">{body}</table>'


def notice_html(text: object) -> str:
    return f'<p class="{NO_MATH}">{html_text(text)}</p>'


def verdict_html(verdict: str, meaning: str) -> str:
    """A coloured badge and a sentence."""
    colour = VERDICT_COLOURS.get(verdict.replace(" ", "_"), BLUE)
    badge = f"background:{colour};color:white;padding:2px 8px;border-radius:4px;white-space:nowrap"
    return f'<p><strong class="badge" style="{badge}">{html_text(verdict)}</strong> {html_text(meaning)}</p>'
