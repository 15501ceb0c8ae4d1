"""Logistic and softmax regression with no, L2, L1 or mixed penalty. The entry is `fit.solve_logistic`."""
