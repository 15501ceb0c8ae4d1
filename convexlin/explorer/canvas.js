// Shows the picture that Python draws, and reports the mouse as fractions of its width and height.

function render({ model, el }) {
  const frame = document.createElement("div");
  frame.className = "convexlin-canvas";
  frame.style.cssText = "width:480px;max-width:100%;outline:1px solid #999;margin:1px;cursor:crosshair;"
    + "touch-action:none;user-select:none";
  el.appendChild(frame);

  let dragged = null;
  let waiting = false;
  const queue = [];

  // One edit is in flight at a time, and a newer move replaces a waiting one, so a drag never lags behind.
  function send(edit) {
    const last = queue.at(-1);
    if (edit.action === "move" && last?.action === "move" && last.row === edit.row) queue.pop();
    queue.push(edit);
    flush();
  }

  function flush() {
    if (waiting || !queue.length) return;
    waiting = true;
    model.send(queue.shift());
  }

  function place(event) {
    const box = frame.getBoundingClientRect();
    const clamp = (value) => Math.min(1, Math.max(0, value));
    return [clamp((event.clientX - box.left) / box.width), clamp((box.bottom - event.clientY) / box.height)];
  }

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const row = event.target.dataset.row;
    if (row === undefined) {
      if (!event.shiftKey) send({ action: "add", at: place(event) });
    } else if (event.shiftKey) {
      // The row numbers on screen are stale while an edit is in flight.
      if (!waiting) send({ action: "remove", row: Number(row) });
    } else {
      dragged = Number(row);
      frame.setPointerCapture(event.pointerId);
    }
  });
  frame.addEventListener("pointermove", (event) => {
    if (dragged !== null) send({ action: "move", row: dragged, at: place(event) });
  });
  frame.addEventListener("lostpointercapture", () => (dragged = null));
  // Jupyter would take a shift-click for a selection of cells.
  frame.addEventListener("mousedown", (event) => event.stopPropagation());

  const draw = () => (frame.innerHTML = model.get("svg"));
  model.on("change:svg", draw);
  model.on("msg:custom", () => {
    waiting = false;
    flush();
  });
  draw();
}

export default { render };
