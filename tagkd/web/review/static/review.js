// The review page: its header, its views, and the asking for news.

import {share, unjudged} from "./review-files.js";
import * as photos from "./review-photos.js";
import {refresh, state, undo, watch} from "./review-state.js";
import * as teach from "./review-teach.js";
import {$, complain, counted, inTurn, notify, number, once, onKey, request} from "../shared/shared.js";

const VIEWS = {photos, teach, unjudged, share};
const PAUSE = 600;  // Milliseconds between two askings.

const viewName = () => Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "photos";

function summary({scan, counts}) {
  if (scan.error) return `The scan stopped: ${scan.error}`;
  if (scan.running && !scan.total) return `Reading the folder: ${counted(scan.read, "file")}`;
  if (scan.running) return `Scanning: ${number(scan.done)} of ${number(scan.total)}`;
  return `${number(counts.review)} to decide, ${number(counts.private)} private, ${number(counts.public)} fine`;
}

let lastFailure = "";

function render() {
  const {scan} = state;
  $("count").textContent = summary(state);
  $("progress").hidden = !scan.running;
  $("progress").value = scan.done / (scan.total || 1);
  $("scan").disabled = scan.running;
  const failure = scan.error ? summary(state) : state.learning_error && `Learning stopped: ${state.learning_error}`;
  if (failure && failure !== lastFailure) complain(failure);
  lastFailure = failure;
  $("unjudged-link").textContent = state.unjudged ? `Not judged (${number(state.unjudged)})` : "Not judged";
  for (const button of document.querySelectorAll("[data-undo]")) button.disabled = !state.undo;
  VIEWS[viewName()].render();
}

function switchView() {
  for (const name of Object.keys(VIEWS)) $(`view-${name}`).hidden = name !== viewName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${viewName()}` ? "page" : null;
  document.activeElement.blur();
  render();
  VIEWS[viewName()].enter?.();
}

async function keepUp() {
  const isFirst = !state;
  try {
    if (isFirst || !document.hidden) await refresh();
    if (isFirst) start();
  } catch (error) {
    $("count").textContent = error.status ? error.message : "The server does not answer";
  }
  if (!$("restarted").open) setTimeout(keepUp, PAUSE);
}

function start() {
  watch(render);
  window.onhashchange = switchView;
  onKey((key, event) => !$("restarted").open && VIEWS[viewName()].takeKey?.(key, event));
  switchView();
  photos.sort();
}

for (const button of document.querySelectorAll("[data-undo]")) {
  button.onclick = once(() => (viewName() === "teach" ? teach.takeBack() : undo()));
}
$("scan").onclick = once(() => inTurn(async () => {
  await request("scan", {});
  notify("");
  await refresh();
}));
$("error").onclick = () => notify("");
$("reload").onclick = () => location.reload();
$("restarted").onclose = () => location.reload();
keepUp();
