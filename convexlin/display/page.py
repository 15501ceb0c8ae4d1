"""One HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from html import escape

from convexlin.display.html import html_text

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 67rem; margin: auto; padding: 1rem }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid #ddd }
section { overflow-x: auto } pre { background: #f6f6f6; padding: 1rem; overflow-x: auto }
figure { display: inline-block; vertical-align: top; width: 32rem; max-width: 100%; margin: 0 0.5rem 1rem 0 }
img { width: 100% } figcaption { font-size: 0.9rem; color: #555; padding: 0 1rem }
"""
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


def preformatted_html(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"
