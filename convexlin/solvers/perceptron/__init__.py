"""Rosenblatt's perceptron. The entry is `fit.solve_perceptron`."""
