// One photo as its covered copy will be. Boxes are drawn, moved, resized and removed by pointer or by keys.

import {counted, element, enlarge, once, picture} from "../shared/shared.js";
import {framed, position} from "./boxes.js";

const STEP = 0.01;  // Of the photo's side, for one press of an arrow key.
const LEAST = 0.005;
const NEW_BOX = [0.42, 0.42, 0.58, 0.58];
const HELP = "Drag to add a box. Drag a box to move it, or its corner to resize it. "
  + "Keys: N adds, Tab chooses, arrows move, Shift and arrows resize, Delete removes.";

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function moved([left, top, right, bottom], across, down) {
  const x = clamp(across, -left, 1 - right), y = clamp(down, -top, 1 - bottom);
  return [left + x, top + y, right + x, bottom + y];
}

const resized = ([left, top, right, bottom], across, down) =>
  [left, top, clamp(right + across, left + LEAST, 1), clamp(bottom + down, top + LEAST, 1)];

class Editor {
  boxes = new Map();  // From a box's element to its region.
  chosen = null;

  constructor(photo, changed) {
    this.changed = changed;
    this.node = framed(photo, picture(photo, "full", {draggable: false}));
    this.frame = this.node.firstChild;
    this.frame.classList.add("editing");
    this.frame.onpointerdown = (event) => event.isPrimary && event.button === 0 && this.#drag(event);
  }

  add(region) {
    const box = element("button", {className: "solid", ariaLabel: "A box"}, element("span", {className: "corner"}));
    box.onfocus = () => this.#choose(box);
    this.frame.append(box);
    this.#place(box, region);
    return box;
  }

  remove() {
    if (!this.chosen) return;
    this.frame.closest("dialog").focus();
    this.boxes.delete(this.chosen);
    this.chosen.remove();
    this.#choose(null);
  }

  takeKey({key, shiftKey}) {
    const step = {ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP]}[key];
    if (key.toLowerCase() === "n") this.add(NEW_BOX).focus();
    else if (key === "Delete" || key === "Backspace") this.remove();
    else if (step && this.chosen) this.#place(this.chosen, (shiftKey ? resized : moved)(this.boxes.get(this.chosen), ...step));
    else return false;
    return true;
  }

  #choose(box) {
    this.chosen?.classList.remove("chosen");
    this.chosen = box;
    box?.classList.add("chosen");
    this.changed();
  }

  #place(box, region) {
    this.boxes.set(position(box, region), region);
    this.changed();
  }

  #pointAt({clientX, clientY}) {
    const {left, top, width, height} = this.frame.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  }

  #drag(event) {
    event.preventDefault();
    const [x, y] = this.#pointAt(event);
    let box = event.target.closest(".solid");
    const before = this.boxes.get(box);
    const change = event.target.matches(".corner") ? resized : moved;
    box?.focus();
    this.#choose(box);
    this.frame.setPointerCapture(event.pointerId);
    let isDragged = false;  // A tap that slips a little only chooses.
    this.frame.onpointermove = (move) => {
      isDragged ||= Math.hypot(move.clientX - event.clientX, move.clientY - event.clientY) > 6;
      if (!isDragged) return;
      const [toX, toY] = this.#pointAt(move);
      if (before) return this.#place(box, change(before, toX - x, toY - y));
      const drawn = resized([Math.min(x, toX, 1 - LEAST), Math.min(y, toY, 1 - LEAST), Math.max(x, toX), Math.max(y, toY)], 0, 0);
      if (box) this.#place(box, drawn);
      else (box = this.add(drawn)).focus();
    };
    this.frame.onlostpointercapture = () => (this.frame.onpointermove = null);
  }
}

// Opens the editor. `found` resolves to the first boxes. `save(regions)` resolves to whether it has saved them.
export function edit(photo, found, save, saveLabel) {
  const note = element("p", {className: "note", role: "status"}, "Finding faces, plates and secrets. The first time, this downloads a network…");
  const button = (name, action, className = "") => element("button", {className, onclick: once(action)}, name);
  const add = button("Add a box", () => editor.add(NEW_BOX).focus());
  const remove = button("Remove this box", () => editor.remove());
  const done = button(saveLabel, async () => (await save([...editor.boxes.values()])) && dialog.close(), "primary");
  let isReady = false;
  const render = () => {
    remove.disabled = !editor.chosen;
    done.disabled = !isReady || !editor.boxes.size;
    done.textContent = `${saveLabel} (${counted(editor.boxes.size, "box", "boxes")})`;
  };
  const editor = new Editor(photo, render);
  const dialog = enlarge(photo, note, element("div", {className: "row"}, add, remove), element("div", {className: "row"}, done));
  dialog.classList.add("editor");
  dialog.firstChild.replaceWith(element("div", {className: "zoomable"}, editor.node));
  dialog.onclick = null;  // A drag may end beside the photo, and must not lose the boxes.
  dialog.onkeydown = (event) => {
    event.stopPropagation();  // The page's own keys are for the photos behind.
    if (!(event.ctrlKey || event.metaKey || event.altKey) && editor.takeKey(event)) event.preventDefault();
  };
  found.then(({regions, doubts}) => {
    for (const region of regions) editor.add(region);
    note.textContent = doubts.length ? `Look closely: ${doubts.join("; ")}. ${HELP}` : `It can miss some, so look closely. ${HELP}`;
  }, (error) => (note.textContent = `No boxes were found: ${error.message}. ${HELP}`)).then(() => {
    isReady = true;
    render();
  });
  render();
}
