"""Text, LaTeX and HTML."""
