"""What the multipliers mean: the path of an SVM in C, and the role of each of its points."""
