"""`explore`: a classifier, its multipliers and its verdict, following the mouse in Jupyter."""
