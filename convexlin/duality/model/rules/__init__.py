"""One class for each kind of convex function or cone."""
