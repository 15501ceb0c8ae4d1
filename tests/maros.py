"""The Maros–Mészáros QPs of the reference data: min ½xᵀPx + qᵀx + r with l ≤ Ax ≤ u."""

import csv

import cvxpy as cp
import numpy as np
from scipy import io, sparse

NAMES = [
    *("CVXQP1_S", "DUAL1", "DUALC1", "GENHS28", "HS118", "HS21", "HS35", "HS76", "LOTSCHD"),
    *("PRIMAL1", "PRIMALC1", "QADLITTL", "QAFIRO", "QPCBLEND", "QPTEST", "QSC205", "TAME", "ZECEVIC2"),
]
INFINITY = 1e19  # the files write ±1e20


def load(data_dir, name):
    """The problem, and its published optimum (good to 1e-6 relative)."""
    data = io.loadmat(data_dir / "maros" / f"{name}.mat")
    P, A = (sparse.csr_array(data[key], dtype=float) for key in "PA")
    q, low, high, r = (data[key].astype(float).ravel() for key in "qlur")
    x, equal = cp.Variable(len(q), name="x"), low == high
    rows = {"equal": equal, "lower": ~equal & (low > -INFINITY), "upper": ~equal & (high < INFINITY)}
    relations = {
        "equal": lambda at: A[at] @ x == low[at],
        "lower": lambda at: A[at] @ x >= low[at],
        "upper": lambda at: A[at] @ x <= high[at],
    }
    constraints = [relations[k](np.flatnonzero(mask)).set_label(k) for k, mask in rows.items() if mask.any()]
    objective = cp.Minimize(0.5 * cp.quad_form(x, cp.psd_wrap(P)) + q @ x + r.item())
    with open(data_dir / "maros" / "optimal.csv") as table:
        optimum = next(float(row[-1]) for row in csv.reader(table) if row[0] == name)
    return cp.Problem(objective, constraints), optimum
