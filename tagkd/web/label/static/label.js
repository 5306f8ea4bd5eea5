// The labelling page: its views, its keys, and what it shows outside any view.

import {$, download, each, inTurn, notify, number, onKey, request, showHistory} from "../shared/shared.js";
import {change, onState, setState, state} from "./project.js";
import * as discover from "./discover.js";
import * as questions from "./questions.js";
import * as progress from "./progress.js";

// A view may have `render`, for each new state; `open`, to load more; and `onKey`.
const VIEWS = {discover, label: questions, progress, export: {}};
let opened = null;

function currentView() {
  if (!state.classes.length) return "discover";
  return ["progress", "export"].find((name) => location.hash === `#${name}`) ?? "label";
}

function render() {
  const view = currentView();
  document.body.dataset.view = view;
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `view-${view}`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  for (const link of document.querySelectorAll("a[download]")) link.search = `project=${state.project}`;
  document.querySelector("nav").hidden = view === "discover";
  $("count").textContent = `${number(state.labelled)} of ${number(state.photos)} labelled`
    + (state.skipped ? `, ${number(state.skipped)} skipped` : "");
  showHistory(state);
  VIEWS[view].render?.();
  if (view !== opened) {
    opened = view;
    scrollTo(0, 0);
    inTurn(() => VIEWS[currentView()].open?.());
  }
}

// `step` is "undo" or "redo". The server knows the last action, even one whose confirmation never came.
function travel(step) {
  inTurn(async () => {
    await change(step, {});
    await VIEWS[currentView()].open?.();
  }, {dependent: true});
}

const refresh = () => inTurn(async () => {
  const fresh = await request("state?wait=no");
  if (state && fresh.undo?.id !== state.undo?.id) notify("");  // The last note may be true no more.
  setState(fresh);
});

for (const step of ["undo", "redo"]) $(step).onclick = each(() => travel(step));
$("save").onclick = () => inTurn(() => {
  notify("fitting the classifier to every label…");
  return change("save", {});
});
for (const link of document.querySelectorAll("a[download]")) {
  link.onclick = (event) => {
    event.preventDefault();
    inTurn(() => download(link.href, link.textContent));
  };
}
for (const button of document.querySelectorAll("[data-import]")) button.onclick = () => $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  if (file) await inTurn(() => change(`import?name=${encodeURIComponent(file.name)}`, file));
  $("file").value = "";
};

onKey((key, event) => {
  if (!state) return false;
  if (key !== "u") return VIEWS[currentView()].onKey?.(key);
  document.querySelector("dialog")?.close();
  travel(event.shiftKey ? "redo" : "undo");
  return true;
});
window.addEventListener("hashchange", () => {
  document.activeElement.blur();
  document.querySelector("dialog")?.close();
  notify("");
  if (state) render();
  refresh();
});
// Another tab may have acted meanwhile.
window.addEventListener("focus", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
onState(render);
refresh();
