"""The parts of `fits.py`. Each module named `*_rows.py` gives its table rows through `rows()`."""
