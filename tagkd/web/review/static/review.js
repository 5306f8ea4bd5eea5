// The review page: its header, its views, and the polling for news.

import {$, complain, counted, each, inTurn, notify, number, once, onKey, showHistory} from "../shared/shared.js";
import * as confirm from "./confirm.js";
import * as cover from "./cover.js";
import {share, unjudged} from "./files.js";
import * as photos from "./photos.js";
import * as rules from "./rules.js";
import {ask, refresh, state, watch} from "./state.js";
import * as teach from "./teach.js";

// Each has `render`, and may have `enter`, `takeKey` and `goThroughHistory`.
const VIEWS = {photos, rules, teach, confirm, cover, unjudged, share};
const PAUSE = 600;  // Milliseconds between two requests for the state.

const viewName = () => Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "photos";

function summary({scan, counts}) {
  if (scan.error) return `The scan stopped: ${scan.error}`;
  if (scan.running && !scan.total) return `Reading the folder: ${counted(scan.read, "file")}`;
  if (scan.running) return `Scanning: ${number(scan.done)} of ${number(scan.total)}`;
  const covered = counts.covered ? `, ${number(counts.covered)} covered` : "";
  return `${number(counts.review)} to decide, ${number(counts.private)} private, ${number(counts.public)} fine${covered}`;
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
  $("confirm-link").textContent = state.counts.proposed ? `Likely fine (${number(state.counts.proposed)})` : "Likely fine";
  $("cover-link").textContent = state.counts.coverable ? `Cover (${number(state.counts.coverable)})` : "Cover";
  $("stale-link").hidden = !state.stale;
  $("stale-link").textContent = `${counted(state.stale, "shared file")} no longer fine`;
  showHistory(state);
  VIEWS[viewName()].render();
}

function switchView() {
  for (const name of Object.keys(VIEWS)) $(`view-${name}`).hidden = name !== viewName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${viewName()}` ? "page" : null;
  document.activeElement.blur();
  document.querySelector(".enlarged")?.close();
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
  onKey((key, event) => !document.querySelector("#restarted[open], #overrule[open], .editor") && VIEWS[viewName()].takeKey?.(key, event));
  inTurn(() => ask("visit", {}, {}));
  switchView();
  photos.sort();
}

for (const button of document.querySelectorAll("[data-step]")) {
  button.onclick = each(() => VIEWS[viewName()].goThroughHistory(button.dataset.step));
}
$("scan").onclick = once(() => inTurn(async () => {
  await ask("scan", {}, {});
  notify("");
  await refresh();
}));
$("error").onclick = () => notify("");
$("reload").onclick = () => location.reload();
$("restarted").onclose = () => location.reload();
keepUp();
