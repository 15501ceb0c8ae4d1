"""Specialised solvers: arrays in, a primal-dual point out."""
