"""cvxpy expressions as a textbook would write them, in text and LaTeX at once."""
