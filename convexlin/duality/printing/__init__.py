"""A report and a conflict as text and HTML."""
