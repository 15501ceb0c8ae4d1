"""The names by which a pickle refers to classes that are not public, and where each class is today.

A name is part of the stored format, and so are the fields of its class. When a class moves, change its module
here. A field that is added needs a default.
"""

from importlib import import_module
from typing import Any

MODULES = {
    "ComplexPart": "duality.reductions.complex",
    "Conflict": "duality.report",
    "ConflictRow": "duality.report",
    "Conjugate": "duality.robust.worst_case",
    "ConstraintResiduals": "duality.report",
    "DualProblem": "duality.dualize.reduced",
    "ExponentialProblem": "duality.reductions.duals",
    "FinitePart": "duality.dualize.open_bounds",
    "FisherSolution": "solvers.fisher",
    "InnerProblem": "cvxpy_internals.partial",
    "Jacobian": "duality.nonconvex.jacobians",
    "KKT": "duality.report",
    "Kernel": "inputs.kernels",
    "Level": "display.algebra.notation",
    "Math": "display.algebra.notation",
    "OpenRows": "duality.dualize.open_bounds",
    "PathEvent": "study.path",
    "PortableProblem": "cvxpy_internals.pickling",
    "PrintedProblem": "display.problem",
    "ReducedReport": "duality.reductions.report",
    "Residual": "duality.report",
    "SVMSolution": "solvers.svm.solution",
    "Section": "display.problem",
    "Segment": "solvers.svm.path",
    "ShadowPrices": "duality.sensitivity.deferred",
    "Source": "duality.proof.source",
    "StoredDeferred": "storage.reports",
    "StoredDual": "storage.duals",
    "StoredEvidence": "storage.evidence",
    "Trace": "solvers.perceptron.fit",
    "TracedPath": "solvers.svm.path",
    "TrainingData": "inputs.training",
    "Witness": "duality.report",
    "WorstCase": "duality.robust.worst_case",
}
# The class whose `of` gives what is stored in place of an object of each of these, or of a subclass.
SUBSTITUTES = {"Deferred": "StoredDeferred", "Dual": "StoredDual", "Evidence": "StoredEvidence"}
# The public class under which a `Stored` one is pickled, where it has none among its bases.
PUBLIC_CLASSES = {"PortableProblem": "Problem", "FinitePart": "Dual", "OpenRows": "Dual"}
PUBLIC_CLASSES |= dict.fromkeys(("ComplexPart", "Conjugate", "Jacobian", "WorstCase"), "Lagrangian")


def class_of(kind: str) -> Any:
    if kind not in MODULES:
        raise ValueError(f"This pickle holds a {kind}, from a later convexlin. Upgrade convexlin to open it.")
    return getattr(import_module(f"convexlin.{MODULES[kind]}"), kind)


def kind_of(cls: type) -> str | None:
    return cls.__name__ if cls.__module__ == f"convexlin.{MODULES.get(cls.__name__)}" else None


def substituted(item: Any) -> Any:
    for base in type(item).__mro__:
        if base.__name__ in SUBSTITUTES and base.__module__.partition(".")[0] == "convexlin":
            return class_of(SUBSTITUTES[base.__name__]).of(item)
    return item
