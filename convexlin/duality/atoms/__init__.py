"""The conjugate of each nonlinear atom, by family, and the dual of each cone."""
