"""The results of a study as text and HTML."""
