"""Questions about a solved problem: its prices, its solvers, and an SVM's path and points."""
