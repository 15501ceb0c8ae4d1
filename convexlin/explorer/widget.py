"""The explorer's controls, and the edits that the pointer or the caller makes."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
import traitlets

from convexlin.blas import serial_blas
from convexlin.display.html import notice_html
from convexlin.display.plane import frame, planar_data
from convexlin.display.tables import printable
from convexlin.duality.report import Report
from convexlin.explorer.history import History
from convexlin.explorer.picture import SIZE, key_html
from convexlin.explorer.scene import METHODS, State, make_scene
from convexlin.inputs.arrays import as_vector
from convexlin.inputs.limits import MAX_EXPLORER_ROWS, check_explorer_size
from convexlin.inputs.options import as_positive

KERNELS = ("linear", "poly", "rbf")
COSTS = (*(step * 10.0**power for power in range(-3, 4) for step in (1, 3)), np.inf)
SETTINGS = ("method", "kernel", "C")
PADDING = 0.15


class Canvas(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("explorer.css").read_text(encoding="utf-8")
    svg = traitlets.Unicode().tag(sync=True)


class Explorer(widgets.VBox):
    """Set `method.value`, `C.value` or `kernel.value`, or call `move`, `add` or `remove`, and all follows."""

    def __init__(self, X: Any, y: Any, method: str, C: float, kernel: str) -> None:
        data, C = planar_data(X, y), as_positive(C, "C", infinite=True)
        check_explorer_size(rows := len(data.codes))
        for name, value, choices in (("method", method, METHODS), ("kernel", kernel, KERNELS)):
            if value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
        self._classes, self._names = data.classes, list(getattr(X, "columns", ("x₁", "x₂")))
        first = State(data.X.copy(), data.codes, np.arange(rows), frame(data.X, PADDING), method, kernel, C)
        self._history, self._new_ids, self._showing = History(first), count(rows), False

        narrow = {"layout": {"width": "160px"}, "style": {"description_width": "initial"}}
        wide = {**narrow, "layout": {"width": "230px"}}
        self.method = widgets.Dropdown(options=list(METHODS), value=method, description="Method", **narrow)
        self.kernel = widgets.Dropdown(options=KERNELS, value=kernel, description="Kernel", **narrow)
        costs = [(f"{cost:g}", cost) for cost in sorted({*COSTS, C})]
        self.C = widgets.SelectionSlider(options=costs, value=C, description="C", **wide)
        labels = [(printable(label), k) for k, label in enumerate(data.classes)]
        self.new_class = widgets.Dropdown(options=labels, description="Add to class", **wide)
        self._buttons = []
        for action in (self.undo, self.redo, self.reset):
            button = widgets.Button(description=action.__name__.title(), layout={"width": "70px"})
            button.on_click(lambda _, action=action: action())
            self._buttons.append(button)
        self.canvas, self._key = Canvas(), widgets.HTML()
        self._verdict = widgets.HTML(layout={"flex": "1 1 340px", "min_width": "0"})

        wrap = {"flex_flow": "row wrap", "grid_gap": "0 16px"}
        controls = [self.method, self.kernel, self.C, self.new_class, widgets.HBox(self._buttons)]
        picture = widgets.VBox(
            [self.canvas, self._key], layout={"width": f"{SIZE + 2}px", "max_width": "100%"}
        )
        super().__init__([widgets.HBox(row, layout=wrap) for row in (controls, [picture, self._verdict])])
        for name in SETTINGS:
            getattr(self, name).observe(lambda change, name=name: self._on_control(name, change.new), "value")
        self.canvas.on_msg(self._on_pointer)
        self._show()

    @property
    def X(self) -> np.ndarray:
        return self._history.present.X.copy()

    @property
    def y(self) -> np.ndarray:
        return self._classes[self._history.present.codes]

    @property
    def model(self) -> Any:
        """The current fit, or None where the points allow none."""
        return self._scene.model

    @property
    def report(self) -> Report | None:
        return self._scene.report

    def move(self, row: int, point: Any) -> None:
        self._move(row, point, None)

    def add(self, point: Any, label: Any) -> None:
        if label not in (classes := self._classes.tolist()):
            raise ValueError(f"label must be one of {classes}, got {label!r}.")
        now = self._history.present
        check_explorer_size(len(now.X) + 1)
        X = np.vstack([now.X, as_vector(point, 2, "point")])
        codes = np.append(now.codes, classes.index(label))
        self._change(X=X, codes=codes, ids=np.append(now.ids, next(self._new_ids)))

    def remove(self, row: int) -> None:
        now = self._history.present
        self._change(**{name: np.delete(getattr(now, name), row, axis=0) for name in ("X", "codes", "ids")})

    def undo(self) -> None:
        self._history.undo()
        self._show()

    def redo(self) -> None:
        self._history.redo()
        self._show()

    def reset(self) -> None:
        """Return to the points and the settings that were given. This too can be undone."""
        if self._history.present is not self._history.first:
            self._history.push(self._history.first)
            self._show()

    def _move(self, row: int, point: Any, gesture: Hashable) -> None:
        X = self.X
        X[row] = as_vector(point, 2, "point")
        self._change(gesture, X=X)

    def _on_control(self, name: str, value: Any) -> None:
        if not self._showing:
            self._change("slider" if name == "C" else None, **{name: value})

    def _on_pointer(self, _: Any, edit: dict[str, Any], __: Any) -> None:
        try:
            now = self._history.present
            point = now.limits[:, 0] + np.ptp(now.limits, axis=1) * edit.get("at", 0)
            if edit["action"] != "add":
                for row in np.flatnonzero(now.ids == edit["id"]).tolist():  # none, if it is removed already
                    if edit["action"] == "move":
                        self._move(row, point, edit["gesture"])
                    else:
                        self.remove(row)
            elif len(now.X) < MAX_EXPLORER_ROWS:
                self.add(point, self._classes[self.new_class.value])
            else:
                full = notice_html(f"The picture is full, at {MAX_EXPLORER_ROWS:,} points. Remove one first.")
                self._verdict.value = full + self._scene.html
        finally:
            self.canvas.send("done")  # the browser holds its next edit until then

    def _change(self, gesture: Hashable = None, **changes: Any) -> None:
        state = replace(self._history.present, **changes)
        if (np.abs(state.in_square(state.X) - 0.5) > 0.501).any():
            state = replace(state, limits=frame(state.X, PADDING))
        self._history.push(state, gesture)
        self._show()

    def _show(self) -> None:
        history, state = self._history, self._history.present
        self._showing = True
        try:
            for name in SETTINGS:
                getattr(self, name).value = getattr(state, name)
        finally:
            self._showing = False
        taken = state.estimator().get_params()
        self.C.disabled, self.kernel.disabled = "C" not in taken, "kernel" not in taken
        usable = history.past, history.future, state is not history.first
        for button, is_usable in zip(self._buttons, usable, strict=True):
            button.disabled = not is_usable
        with serial_blas():
            self._scene = make_scene(state, self._classes)
        self.canvas.svg, self._verdict.value = self._scene.svg, self._scene.html
        self._key.value = key_html(self._classes.tolist(), self._names, state.limits)
