// "Cover": previews of the copies that boxes would make fine, a screenful at a time.

import {$, counted, element, inTurn, once} from "../shared/shared.js";
import {withSolidBoxes} from "./boxes.js";
import {edit} from "./editor.js";
import {ask, cover, state, travel} from "./state.js";

const TILE = 280;  // The least width and height of a preview, in pixels. A missed face must be seen.
const SETTLING = 1000;  // Milliseconds after a preview appears, in which a press was not meant for it.

const skipped = [];
let tiles = [];  // Each has a `photo` and its `regions`, and says whether it `isReady` and whether it `isChosen`.
let shownAt = 0;
let isLoading = false;

function createTile(photo) {
  const tile = {photo, regions: [], doubts: [], isReady: false, isChosen: false};
  const frame = element("button", {className: "thumbnail", title: `Change the boxes of ${photo.name}`, disabled: true}, "Finding boxes…");
  const box = element("input", {type: "checkbox", disabled: true});
  const words = element("span");
  box.onchange = () => {
    tile.isChosen = box.checked;
    render();
  };
  // A photo of which something got no box is not ticked until its owner has looked.
  tile.show = async (regions, doubts) => {
    const preview = withSolidBoxes(photo, "large", regions);
    frame.replaceChildren(preview);
    const isSeen = await preview.querySelector("img").decode().then(() => true, () => false);
    Object.assign(tile, {regions, doubts, isReady: true, isChosen: isSeen && regions.length > 0 && !doubts.length});
    Object.assign(box, {checked: tile.isChosen, disabled: !isSeen || !regions.length});
    words.textContent = words.title = doubts.length ? `Check: ${doubts.join("; ")}` : "Fine if covered";
    frame.disabled = false;
    shownAt = performance.now();
    render();
    return true;
  };
  frame.onclick = once(() => edit(photo, Promise.resolve(tile), (regions) => tile.show(regions, []), "Use these"));
  tile.node = element("div", {className: "tile"}, frame, element("label", {className: "choice"}, box, words));
  return tile;
}

async function findBoxes(own) {
  for (const tile of own) {
    if (tiles !== own || $("view-cover").hidden) return;
    const {regions, doubts} = await ask(`boxes/${tile.photo.id}`).catch((error) => ({regions: [], doubts: [error.message]}));
    await tile.show(regions, doubts);
  }
}

async function showNext() {
  isLoading = true;
  try {
    const {clientWidth, clientHeight} = $("previews");
    const [columns, rows] = [clientWidth, clientHeight].map((room) => Math.max(1, Math.min(4, Math.floor(room / TILE))));
    const {photos} = await ask("coverable", {}, {count: columns * rows, skipped});
    tiles = photos.map(createTile);
    // If the window shrinks, or a phone is turned, the previews keep their size and scroll.
    const least = `min(${TILE}px, 100%)`;
    $("previews").style.gridTemplateColumns = `repeat(auto-fit, minmax(max(${least}, 100% / ${columns} - .5rem), 1fr))`;
    $("previews").style.gridAutoRows = `max(${least}, 100% / ${rows} - .5rem)`;
    $("previews").replaceChildren(...tiles.map((tile) => tile.node));
    findBoxes(tiles);
  } finally {
    isLoading = false;
  }
  render();
}

export function enter() {
  skipped.length = 0;
  inTurn(showNext);
}

export const goThroughHistory = (direction) => travel(direction, showNext);

async function confirm() {
  if (isLoading || performance.now() - shownAt < SETTLING) return;
  isLoading = true;
  render();
  const chosen = tiles.filter((tile) => tile.isChosen);
  const isSaved = !chosen.length || await cover(chosen.map((tile) => tile.photo.id), chosen.map((tile) => tile.regions), {proposed: true});
  isLoading = false;
  if (!isSaved) return render();
  skipped.push(...tiles.filter((tile) => !tile.isChosen).map((tile) => tile.photo.id));
  inTurn(showNext);
}

export function render() {
  const chosen = tiles.filter((tile) => tile.isChosen).length;
  $("confirm-covered").textContent = chosen ? `Save ${counted(chosen, "photo")} as fine if covered` : "Skip these";
  $("confirm-covered").disabled = isLoading || !tiles.length || !tiles.every((tile) => tile.isReady);
  $("cover-note").textContent = tiles.length
    ? "The copies will look like this. It can miss some. Click a photo to change its boxes, or untick it."
    : "Nothing is waiting. Photos that are flagged for people, plates or secrets appear here.";
  if (!tiles.length && !isLoading && state.counts.coverable > skipped.length) {
    isLoading = true;
    inTurn(showNext);
  }
}

$("confirm-covered").onclick = once(confirm);
