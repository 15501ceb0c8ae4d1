"""One HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import base64
import math
from collections.abc import Mapping

import numpy as np

from convexlin.display.html import html_text
from convexlin.display.tables import Rows

MOST_COLUMNS = 9  # of values; a wider table is cut into several
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 67rem; margin: auto; padding: 1rem;
  overflow-wrap: anywhere }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid #ddd }
section { overflow-x: auto }
table { border-collapse: collapse; margin: 0.5rem 0 1rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 2px 14px 2px 0; }
tbody th { font-weight: normal; color: #555; min-width: 6.5rem } thead th { border-bottom: 1px solid #999 }
.numeric td, .numeric thead th + th { text-align: right } .numeric td { white-space: nowrap }
.warning { border-left: 4px solid #b84a00; padding-left: 0.7rem }
.beside { display: flex; flex-wrap: wrap; gap: 0 3rem; align-items: start }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 0.4rem 1rem;
  align-items: baseline }
dt { grid-column: 1; color: #555 } dd { grid-column: 2; margin: 0 }
dd small { margin-left: 1rem; color: #555 }
math { font-size: 1.1em; padding: 2px 0 }
figure { display: inline-block; vertical-align: top; width: 32rem; max-width: 100%; margin: 0 0 1rem }
figure:only-of-type { width: 44rem } img { width: 100% }
figcaption { font-size: 0.9rem; color: #555; padding: 0 1rem }
@media (max-width: 40rem) { dl { display: block } dd { margin: 0.3rem 0 0.3rem 0.5rem } }
"""
# Where a table is wider than the screen, each row becomes a block of labelled values.
STACKED = """
@media (max-width: WIDTH) {
  .KIND, .KIND tbody, .KIND thead { display: block }
  .KIND th + th, .KIND td:empty { display: none }
  .KIND thead tr, .KIND thead th { border: 0 }
  .KIND tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(6.8rem, 1fr)); padding: 0.3rem 0;
    border-top: 1px solid #ddd }
  table.KIND tr th { grid-column: 1 / -1; font-weight: bold; color: inherit }
  table.KIND td { text-align: left; padding-right: 4px }
  .KIND td::before { content: attr(data-label); display: block; font-size: 0.8rem; color: #555;
    white-space: normal }
}"""
for kind, width in {"wide": "48rem", "wider": "67rem"}.items():
    STYLE += STACKED.replace("KIND", kind).replace("WIDTH", width)
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page_html(title: str, sections: Mapping[str, str]) -> str:
    """`sections` maps headings to HTML; empty ones are left out."""
    body = "".join(
        f"<h2>{html_text(name)}</h2><section>{part}</section>\n" for name, part in sections.items() if part
    )
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        f"<title>{html_text(title)}</title><style>{STYLE}</style></head>\n"
        f"<body><h1>{html_text(title)}</h1>\n{body}</body></html>\n"
    )


def figure_html(png: bytes, caption: str) -> str:
    source, text = base64.b64encode(png).decode(), html_text(caption)
    image = f'<img src="data:image/png;base64,{source}" alt="{text}">'
    return f"<figure>{image}<figcaption>{text}</figcaption></figure>"


def pairs_html(rows: Rows) -> str:
    """Names, each with its value."""
    body = "".join(
        f'<tr><th scope="row">{html_text(name)}</th><td>{html_text(text)}</td></tr>' for name, text in rows
    )
    return f"<table>{body}</table>"


def grid_html(rows: Rows, *, numeric: bool = False) -> str:
    """A table whose first row and first column hold names, in a form that fits a screen of any width."""
    if not rows:
        return ""
    count, tables = len(rows[0]) - 1, []
    for columns in np.array_split(np.arange(1, count + 1), math.ceil(count / MOST_COLUMNS)):
        head, *body = ([html_text(row[j]) for j in (0, *columns)] for row in rows)
        lines = "".join(
            f'<tr><th scope="row">{name}</th>'
            + "".join(
                f'<td data-label="{label}">{cell}</td>' for label, cell in zip(head[1:], cells, strict=True)
            )
            + "</tr>"
            for name, *cells in body
        )
        kind = ("wider" if len(columns) > 5 else "wide" if len(columns) > 2 else "") + " numeric" * numeric
        headings = "".join(f"<th>{label}</th>" for label in head)
        tables.append(
            f'<table class="{kind}"><thead><tr>{headings}</tr></thead><tbody>{lines}</tbody></table>'
        )
    return "".join(tables)
