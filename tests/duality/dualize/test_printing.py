"""Duals as the books have them."""

import pickle
import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest

import convexlin as cl
from convexlin.display.problem import typeset
from tests.duality.dualize.atoms import AFFINE, NONLINEAR
from tests.duality.dualize.checks import check_as_read, check_dual, formulas
from tests.duality.dualize.generator import Generator
from tests.duality.dualize.textbook import GALLERY

pytestmark = pytest.mark.filterwarnings("ignore")

rng = np.random.default_rng(0)
X, t, c, h = rng.normal(size=(30, 4)), rng.normal(size=30), rng.normal(size=4), rng.random(30)
y, P = np.sign(X[:, 0] + t), X.T @ X
x, w, b, s = cp.Variable(4, name="x"), cp.Variable(4), cp.Variable(), cp.Variable(name="x")
p, M = cp.Variable(30, nonneg=True, name="p"), cp.Variable((4, 4), PSD=True, name="X")
lam, C = (cp.Parameter(nonneg=True, name=name, value=0.7) for name in ("lambda", "C"))
column = cp.Variable((4, 1))
SVM = ["maximize Σα − ½‖Xᵀ(y∘α)‖²", "0 ≤ α ≤ C", "yᵀα = 0"]


def minimize(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), constraints)


def maximize(objective, *constraints):
    return cp.Problem(cp.Maximize(objective), constraints)


BOOK = {
    "svm": (cl.svm_primal(X, y), SVM),
    "svm by hand": (minimize(cp.norm(w) ** 2 / 2 + C * cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))), SVM),
    "hard margin": (cl.svm_primal(X, np.sign(X[:, 0]), C=np.inf), [SVM[0], "α ≥ 0", SVM[2]]),
    "perceptron": (cl.perceptron(X, y), ["maximize Σα", "0 ≤ α ≤ 1", "Xᵀ(y∘α) = 0", "yᵀα = 0"]),
    "logistic": (
        cl.logistic(X, y),
        ["maximize −½‖Xᵀ(y∘α)‖² − Σ(α log(α/C) + (C − α) log((C − α)/C))", *SVM[1:]],
    ),
    "fisher": (cl.fisher_lda(X, y), ["minimize λ", "λ S_w − S_b ⪰ 0"]),
    "max entropy": (cl.max_entropy(X, c / 9), ["minimize momentsᵀν + log Σ exp(−features ν)"]),
    "max entropy by hand": (
        maximize(cp.sum(cp.entr(p)), X.T @ p <= c / 9, cp.sum(p) == 1),
        ["minimize bᵀλ + log Σ exp(−Aᵀλ)", "λ ≥ 0"],
    ),
    "LP": (minimize(c @ x, X @ x <= h), ["maximize −bᵀλ", "λ ≥ 0", "Aᵀλ + c = 0"]),
    "LP in standard form": (
        minimize(abs(c) @ x, X[:2] @ x == X[:2] @ h[:4], x >= 0),
        ["maximize −bᵀν", "Aᵀν + c ≥ 0"],
    ),
    "LP in numbers": (
        maximize(3 * x[0] + 2 * x[1], x[0] + x[1] <= 4, x[0] + 3 * x[1] <= 6, x[0] >= 0, x[1] >= 0),
        ["minimize 4λ₁ + 6λ₂", "λ₁ ≥ 0", "λ₂ ≥ 0", "λ₁ + λ₂ ≥ 3", "λ₁ + 3λ₂ ≥ 2"],
    ),
    "QP": (
        minimize(0.5 * cp.quad_form(x, P) + c @ x, X @ x <= h),
        ["maximize −½(Aᵀλ + c)ᵀP⁻¹(Aᵀλ + c) − bᵀλ", "λ ≥ 0"],
    ),
    "ridge": (
        minimize(cp.sum_squares(X @ x - t) + lam * cp.sum_squares(x)),
        ["maximize −‖u‖²/4 − ‖Aᵀu‖²/(4λ) − bᵀu"],
    ),
    "lasso": (
        minimize(0.5 * cp.sum_squares(X @ x - t) + lam * cp.norm1(x)),
        ["maximize −½‖u‖² − bᵀu", "‖Aᵀu‖∞ ≤ λ"],
    ),
    "parabola": (maximize(4 * s - s**2, s <= 1), ["minimize (4 − λ)²/4 + λ", "λ ≥ 0"]),
    "like terms": (
        minimize((s - 1) ** 2 + (b - 2) ** 2, s + b <= 1),
        ["maximize 2λ − ½λ²", "λ ≥ 0"],
    ),
    "disc": (minimize(s, s**2 <= 1), ["maximize −λ − 1/(4λ)", "λ ≥ 0"]),
    "one quadratic constraint": (
        minimize(s**2 + 1, s**2 - 6 * s + 8 <= 0),
        ["maximize 8λ − 9λ²/(λ + 1) + 1", "λ ≥ 0"],
    ),
    "projection on a ball": (
        minimize(cp.sum_squares(x - 3 * c), cp.norm(x) ** 2 <= 1),
        ["maximize ‖b‖² − λ − ‖b‖²/(λ + 1)", "λ ≥ 0"],
    ),
    "least norm": (minimize(cp.sum_squares(x), cp.sum(x) == 2), ["maximize −λ² − 2λ"]),
    "least norm by entries": (minimize(cp.sum_squares(x), x[0] + x[1] == 2), ["maximize −½λ² − 2λ"]),
    "barrier": (minimize(-cp.log(s), s <= 2), ["maximize log λ − 2λ + 1", "λ ≥ 0"]),
    "svm with a norm of hinges": (
        minimize(cp.sum_squares(w) / 2 + C * cp.norm1(cp.pos(1 - cp.multiply(y, X @ w + b)))),
        SVM,
    ),
    "squared hinge": (
        minimize(cp.sum_squares(w) / 2 + C * cp.sum_squares(cp.pos(1 - cp.multiply(y, X @ w + b)))),
        [SVM[0] + " − ‖α‖²/(4C)", "α ≥ 0", SVM[2]],
    ),
    "loaded die": (cl.max_entropy(np.arange(1, 7), [4.5]), ["minimize moments ν + log Σ exp(−ν features)"]),
    "sparse svm in columns": (
        minimize(cp.sum(cp.pos(1 - cp.multiply(y[:, None], X @ column))) + lam * cp.norm(column, 1)),
        ["maximize Σα", "0 ≤ α ≤ 1", "‖Xᵀ(y∘α)‖∞ ≤ λ"],
    ),
    "Chebyshev": (minimize(cp.norm(X @ x - t, "inf")), ["maximize −bᵀu", "‖u‖₁ ≤ 1", "Aᵀu = 0"]),
    "total variation": (
        minimize(0.5 * cp.sum_squares(x - c) + lam * cp.tv(x)),
        ["maximize bᵀDᵀu − ½‖Dᵀu‖²", "‖u‖∞ ≤ λ"],
    ),
    "max cut": (maximize(cp.trace(P @ M), cp.diag(M) == 1), ["minimize Σν", "diag(ν) − A ⪰ 0"]),
    "graphical lasso": (
        minimize(cp.trace(P @ M) - cp.log_det(M) + lam * cp.sum(cp.abs(M))),
        ["maximize log det(U + A) + 4", "|U| ≤ λ"],
    ),
}


@pytest.mark.parametrize("name", BOOK)
def test_as_in_a_book(name):
    problem, expected = BOOK[name]
    dual = check_dual(problem)
    assert formulas(str(dual)) == expected
    assert check_as_read(dual)


@pytest.mark.parametrize("name", BOOK)
def test_a_pickled_dual_prints_the_same(name):
    problem, expected = BOOK[name]
    assert formulas(str(pickle.loads(pickle.dumps(cl.dualize(problem))))) == expected


# The reader knows arrays of up to two axes, and no atom that holds another expression.
UNREAD = re.compile(
    r"reshape\(|broadcast\(|transpose\(|Concatenate|axis=|new|⊗|imag|upper_tri|perspective|_entr"
)


@pytest.mark.parametrize("name", sorted({*AFFINE, *NONLINEAR} - {"index"}))
def test_each_atom_is_true_as_read(name):
    leaves = x, cp.Variable((3, 4), name="M"), cp.Variable((4, 4), symmetric=True, name="S")
    spectral = name.startswith(("lambda", "log_det", "tr_inv"))  # their second example is not symmetric
    for atom in (AFFINE | NONLINEAR)[name](*leaves)[: 1 if spectral else None]:
        term = cp.sum(cp.abs(atom - 0.3) if atom.is_affine() else atom if atom.is_convex() else -atom)
        problem = minimize(term + sum(cp.sum_squares(leaf - 1) for leaf in atom.variables()))
        if not UNREAD.search(str(typeset(problem))):
            assert check_as_read(problem)
            check_as_read(cl.dualize(problem))


@pytest.mark.parametrize("seed", range(8))
def test_a_random_problem_is_true_as_read(seed):
    problem = Generator(seed).problem()
    assert check_as_read(problem)
    check_as_read(cl.dualize(problem))


def test_what_we_own_displays_as_mathematics():
    builder, dual = BOOK["svm"][0], cl.dualize(BOOK["svm"][0])
    penalty = minimize(cp.norm1(builder.var_dict["w"]))
    extended = [builder + penalty, penalty + builder, 2 * builder, builder / 2, -builder]
    for shown in (
        *extended,
        dual,
        dual.problem,
        dual.derivation(),
        cl.typeset(penalty),
        cl.lagrangian(builder),
    ):
        assert shown._repr_latex_().startswith("$$") and r"\begin{array}" in shown._repr_latex_()
    assert "‖w‖₁" in str(builder + penalty)


def test_typeset_takes_any_problem_and_nothing_else():
    z = cp.Variable(9, integer=True, name="z")
    assert formulas(
        str(cl.typeset(maximize(cp.sum_squares(z), *(z[i] * z[i + 1] <= 1 for i in range(8)))))
    ) == [
        "maximize ‖z‖²",
        "zₜzₜ₊₁ ≤ 1 for t = 0, …, 7",
    ]
    with pytest.raises(TypeError, match="cvxpy Problem, not Variable"):
        cl.typeset(z)


def test_a_long_formula_breaks_between_terms():
    dual = cl.dualize(GALLERY["control_with_bounds"]())
    assert max(map(len, str(dual).splitlines())) <= 110 and str(dual).splitlines()[1].lstrip().startswith(
        "− "
    )
    assert r"\quad {} - " in dual.latex()


def test_a_builder_prints_as_mathematics():
    assert formulas(str(BOOK["svm"][0]))[0] == "minimize ½‖w‖² + CΣξ"


def test_latex_of_the_svm_dual():
    dual = cl.dualize(BOOK["svm"][0])
    assert r"\sum_{i} \alpha_{i} - \tfrac{1}{2} \|X^\top (y \circ \alpha)\|^2" in dual.latex()
    assert r"0 \le \alpha \le C" in dual.latex()
    assert dual._repr_latex_() == f"$$\n{dual.latex()}\n$$"


def test_derivation_of_the_svm_dual():
    text = str(cl.dualize(BOOK["svm"][0]).derivation())
    steps = [
        "Primal",
        "L(w, ξ, b, α, λ) = ½‖w‖² + CΣξ + αᵀ(1 − ξ − y∘(Xw + b𝟏)) − λᵀξ",
        "g(α, λ) = inf over w, ξ, b of L = Σα − ½‖Xᵀ(y∘α)‖²",
        "λ = C − α   (by stationarity in ξ), so α ≤ C",
        "Dual\n",
        "KKT conditions",
    ]
    positions = [text.index(step) for step in [*steps, "w = Xᵀ(y∘α)", "λ∘ξ = 0", "multiplier of margin"]]
    assert positions == sorted(positions)


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (lambda: s - (s + 1), "x − (x + 1)"),
        (lambda: -((-s) ** 2), "−(−x)²"),
        (lambda: (s + 1) / (lam + 1), "(x + 1)/(λ + 1)"),
        (lambda: s / (2 * lam), "x/(2λ)"),
        (lambda: cp.sum(x - 1) * 2, "2Σ(x − 1)"),
        (lambda: cp.sum(cp.square(x / 3)), "Σ(x/3)²"),
        (lambda: cp.sqrt(cp.sum(x) + 1e-9), "√(Σx + 1e-9)"),
        (lambda: cp.norm(X @ (X.T @ p)), "‖AAᵀp‖₂"),
        (lambda: cp.sum(M @ np.ones(4)), "Σ X𝟏"),
    ],
)
def test_precedence(expression, text):
    assert formulas(str(typeset(minimize(expression()))))[0] == f"minimize {text}"


def test_arrays_get_letters_that_nothing_else_has():
    A, b = cp.Variable(4, name="A"), cp.Parameter(name="b")
    text = str(typeset(minimize(cp.norm1(X @ A - t) + b * cp.norm1(2 * X @ A), cp.Variable(name="A") >= 0)))
    assert formulas(text) == ["minimize ‖BA − h‖₁ + b‖GA‖₁", "A⁽²⁾ ≥ 0"]
    assert "B, G ∈ ℝ³⁰ˣ⁴   data in the objective" in text


NAME = "a_b^c{$x$} & 50% \\input{f} #1 <b>~\x1b[31m\n"


def awkwardly_named():
    z, data = cp.Variable(4, name=NAME), cp.Constant(X, name="data: " + NAME)
    return minimize(cp.sum_squares(z), (data @ z <= h - 0.01).set_label(NAME))


def test_a_line_does_not_break_inside_a_name():
    z = cp.Variable(name="))) " + "a + " * 40)
    assert cl.typeset(minimize(z)).latex().count(r"\quad {}") == 0


def test_names_stay_text():
    dual = cl.dualize(awkwardly_named())
    for shown in (dual, dual.derivation()):
        assert "\x1b" not in str(shown) and r"\x1b[31m\n" in str(shown)
        assert not re.search(r"\\input|<b>|(?<!\\)[$%#]", shown.latex())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    leaves = x, cp.Variable((3, 4), name="M_1"), cp.Variable((4, 4), symmetric=True, name="cost matrix")
    atoms = [atom for examples in (*AFFINE.values(), *NONLINEAR.values()) for atom in examples(*leaves)]
    problems = [
        awkwardly_named(),
        *(entry[0] for entry in BOOK.values()),
        *(Generator(k).problem() for k in range(10)),
        *(build() for build in list(GALLERY.values())[::3]),
    ]
    pieces = [cl.dualize(problem).derivation().latex() for problem in problems]
    pieces += [typeset(minimize(cp.sum(atom))).latex() for atom in atoms]
    body = "\n".join(rf"\[{piece}\]" for piece in pieces)
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath,amssymb}}\begin{{document}}{body}\end{{document}}"
    )
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", "all.tex"], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert run.returncode == 0, run.stdout[-600:]
