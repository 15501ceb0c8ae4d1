"""The explorer's controls, and the edits that the mouse or the caller makes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
import traitlets

from convexlin.blas import serial_blas
from convexlin.display.plane import frame, planar_data
from convexlin.display.sketch import key_html
from convexlin.display.tables import printable
from convexlin.duality.report import Report
from convexlin.explorer.scene import METHODS, make_scene
from convexlin.inputs.arrays import as_vector
from convexlin.inputs.limits import check_explorer_size
from convexlin.inputs.options import as_positive

KERNELS = ("linear", "poly", "rbf")
COSTS = (*(step * 10.0**power for power in range(-3, 4) for step in (1, 3)), np.inf)


class Canvas(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    svg = traitlets.Unicode().tag(sync=True)


class Explorer(widgets.VBox):
    """Set `method.value`, `C.value` or `kernel.value`, or call `move`, `add` or `remove`, and all follows."""

    def __init__(self, X: Any, y: Any, method: str, C: float, kernel: str) -> None:
        data, C = planar_data(X, y), as_positive(C, "C", infinite=True)
        check_explorer_size(len(data.codes))
        for name, value, choices in (("method", method, METHODS), ("kernel", kernel, KERNELS)):
            if value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
        self.X, self._codes, self._classes = data.X.copy(), data.codes, data.classes
        self._names, self._limits = list(getattr(X, "columns", ("x₁", "x₂"))), frame(data.X, 0.15)

        narrow = {"layout": {"width": "180px"}, "style": {"description_width": "initial"}}
        self.method = widgets.Dropdown(options=list(METHODS), value=method, description="Method", **narrow)
        self.kernel = widgets.Dropdown(options=KERNELS, value=kernel, description="Kernel", **narrow)
        costs = [(f"{cost:g}", cost) for cost in sorted({*COSTS, C})]
        self.C = widgets.SelectionSlider(options=costs, value=C, description="C", style=narrow["style"])
        labels = [(printable(label), k) for k, label in enumerate(data.classes)]
        self.new_class = widgets.Dropdown(options=labels, description="Add to class", **narrow)
        self.canvas, self._key, self._verdict = Canvas(), widgets.HTML(), widgets.HTML()
        self._verdict.layout.flex = "1 1 480px"

        wrap = {"flex_flow": "row wrap", "grid_gap": "0 16px"}
        controls = widgets.HBox([self.method, self.kernel, self.C, self.new_class], layout=wrap)
        picture = widgets.VBox([self.canvas, self._key])
        super().__init__([controls, widgets.HBox([picture, self._verdict], layout=wrap)])
        for control in (self.method, self.kernel, self.C):
            control.observe(lambda _: self._refresh(), "value")
        self.canvas.on_msg(self._on_mouse)
        self._refresh()

    @property
    def y(self) -> np.ndarray:
        return self._classes[self._codes]

    @property
    def model(self) -> Any:
        """The current fit, or None where the points allow none."""
        return self._scene.model

    @property
    def report(self) -> Report | None:
        return self._scene.report

    def move(self, row: int, point: Any) -> None:
        self.X[row] = as_vector(point, 2, "point")
        self._refresh()

    def add(self, point: Any, label: Any) -> None:
        if label not in (classes := self._classes.tolist()):
            raise ValueError(f"label must be one of {classes}, got {label!r}.")
        self.X = np.vstack([self.X, as_vector(point, 2, "point")])
        self._codes = np.append(self._codes, classes.index(label))
        self._refresh()

    def remove(self, row: int) -> None:
        self.X, self._codes = np.delete(self.X, row, axis=0), np.delete(self._codes, row)
        self._refresh()

    def _on_mouse(self, _: Any, edit: dict[str, Any], __: Any) -> None:
        try:
            point = self._limits[:, 0] + np.ptp(self._limits, axis=1) * edit.get("at", 0)
            if edit["action"] == "add":
                self.add(point, self._classes[self.new_class.value])
            elif edit["action"] == "move":
                self.move(edit["row"], point)
            else:
                self.remove(edit["row"])
        finally:
            self.canvas.send("done")  # the browser holds its next edit until then

    def _refresh(self) -> None:
        model = METHODS[self.method.value]()
        taken = model.get_params()
        self.C.disabled, self.kernel.disabled = "C" not in taken, "kernel" not in taken
        # coef0 = 1 gives the polynomial kernel its terms of lower degree.
        chosen = {"C": self.C.value, "kernel": self.kernel.value, "coef0": 1.0, "random_state": 0}
        model.set_params(**{name: value for name, value in chosen.items() if name in taken})
        slack = 1e-9 * np.ptp(self._limits, axis=1)
        if ((self._limits[:, 0] - slack > self.X) | (self._limits[:, 1] + slack < self.X)).any():
            self._limits = frame(self.X, 0.15)
        with serial_blas():
            self._scene = make_scene(model, self.X, self._codes, self._classes, self._limits)
        self.canvas.svg, self._verdict.value = self._scene.svg, self._scene.html
        self._key.value = key_html(self._classes.tolist(), self._names, self._limits)
