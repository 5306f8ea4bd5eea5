// "Likely fine": flagged photos that resemble those which the owner called fine, a screenful at a time.
// None of them is cleared until the owner has seen it here, or elsewhere, and has said so.

import {$, counted, element, enlarge, inTurn, once, picture} from "../shared/shared.js";
import {ask, mark, state, travel} from "./state.js";

const TILE = 170;  // The least width and height of a photo, in pixels.
const MOST = 24;
const SETTLING = 1000;  // Milliseconds after new photos appear, in which a press was meant for the last ones.

let tiles = [];  // Each has a `photo`, and says whether it `isSeen` and whether it `isPrivate`.
let shownAt = 0;
let isLoading = false;

function createTile(photo) {
  const tile = {photo, isSeen: false, isPrivate: false};
  const image = picture(photo, "large");
  const toggle = element("button", {className: "private", ariaPressed: false}, "Private");
  toggle.onclick = () => {
    toggle.ariaPressed = tile.isPrivate = !tile.isPrivate;
    render();
  };
  const frame = element("button", {className: "thumbnail", title: `${photo.name}\n${photo.why}`, onclick: () => enlarge(photo)}, image);
  tile.node = element("div", {className: "tile"}, frame, toggle);
  tile.loaded = image.decode().then(() => (tile.isSeen = true), () => {});
  return tile;
}

async function showNext() {
  isLoading = true;
  try {
    const {clientWidth, clientHeight} = $("proposals");
    const columns = Math.max(2, Math.min(6, Math.floor(clientWidth / TILE)));
    const rows = Math.max(1, Math.min(MOST / 6, Math.floor(clientHeight / TILE)));
    const {photos} = await ask("proposals", {count: columns * rows});
    tiles = photos.map(createTile);
    $("proposals").style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
    $("proposals").replaceChildren(...tiles.map((tile) => tile.node));
    render();
    await Promise.all(tiles.map((tile) => tile.loaded));
    shownAt = performance.now();
  } finally {
    isLoading = false;
  }
  render();
}

// A second load would replace the tiles, and with them any press on Private.
export function enter() {
  if (isLoading) return;
  isLoading = true;
  inTurn(showNext);
}

export const goThroughHistory = (direction) => travel(direction, showNext);

async function confirm() {
  if (isLoading || performance.now() - shownAt < SETTLING) return;
  isLoading = true;
  render();
  const ids = (isPrivate) => tiles.filter((tile) => tile.isSeen && tile.isPrivate === isPrivate).map((tile) => tile.photo.id);
  const isSaved = !ids(true).length || await mark(ids(true), true);
  if (isSaved && ids(false).length) await mark(ids(false), false, {proposed: true});
  inTurn(showNext);
}

export function render() {
  const fine = tiles.filter((tile) => !tile.isPrivate).length;
  const some = fine < tiles.length ? ` and ${tiles.length - fine} as private` : "";
  $("confirm").textContent = `Save ${counted(fine, "photo")} as fine${some}`;
  $("confirm").disabled = isLoading || !tiles.length;
  $("confirm-note").textContent = tiles.length
    ? "These resemble photos that you called fine. Look at each, and press Private under any that is not."
    : "Nothing is waiting. Flagged photos that resemble those you call fine appear here.";
  if (!tiles.length && state.counts.proposed) enter();
}

$("confirm").onclick = once(confirm);
