// The grid: its filters, its selection and its keys.
// Once the owner has touched it, its order changes only when they ask, and new photos go to the end.

import {Card, editBoxes} from "./card.js";
import {ask, change, mark, state, travel} from "./state.js";
import {WindowedGrid} from "./grid.js";
import {$, complain, counted, element, inTurn, notify, number, once} from "../shared/shared.js";

const SHOWN = {
  review: "Need a decision", private: "Private", public: "Fine", unknown: "Not judged",
  mine: "Decided by me", changed: "Flagged by my answers", proposed: "Likely fine", allowed: "Fine by my rules",
  covered: "Fine if covered",
};

const CALM = 2500;  // Milliseconds without a moving pointer or a sorting, before an untouched grid sorts itself.
const REACTION = 800;  // Milliseconds after that in which a click may have been meant for the card before.

const grid = new WindowedGrid($("scroller"), $("grid"), createCard, drawn);
const filters = $("filters").elements;
let listing = null;  // The filters of the grid, how many ids it has been through, and when it was sorted.
let outer = null;  // While similar photos are shown: the grid to go back to.
let selected = new Set();
let cursor = -1;
let enlarged = null;
let isTouched = false;
let stirredAt = -Infinity;
let sortedItselfAt = -Infinity;

const cardAt = (index) => grid.cells.get(grid.items[index]);

// A function that runs `work` until that has nothing to do, and never twice at once.
function catchingUp(work) {
  let isRunning = false;
  return async () => {
    if (isRunning) return;
    isRunning = true;
    try {
      while (await work());
    } catch (error) {
      if (error.status) complain(error.message);  // A server that is gone shows in the header.
    } finally {
      isRunning = false;
    }
  };
}

const describeCards = catchingUp(async () => {
  const stale = [...grid.cells.values()].filter((card) => card.revision < state.revision);
  if (!stale.length) return false;
  const {photos, revision} = await ask("cards", {ids: stale.map((card) => card.id)});
  for (const photo of photos) grid.cells.get(photo.id)?.show(photo, revision);
  return true;
});

const extend = catchingUp(async () => {
  const asked = listing;
  if (!asked || outer || asked.end >= state.cards) return false;
  const {ids, end} = await ask("order", {...asked.filters, start: asked.end});
  if (listing !== asked || outer) return true;
  listing.end = end;
  if (grid.items.length) listing.isSorted = false;
  else listing.revision = state.revision;
  grid.append(ids);
  return true;
});

// An owner who only watches the scan gets those that need a decision first, without asking.
const keepSorted = catchingUp(async () => {
  const asked = listing;
  const isCalm = () => !isTouched && performance.now() - Math.max(stirredAt, sortedItselfAt) > CALM;
  if (!asked || asked.isSorted || !isCalm()) return false;
  const {ids, end, revision} = await ask("order", asked.filters);
  if (listing !== asked || !isCalm()) return false;
  listing = {filters: asked.filters, end, revision, isSorted: true};
  if (grid.replaceOutOfSight(ids)) return false;
  sortedItselfAt = performance.now();
  replaceGrid(ids);
  return false;
});

function replaceGrid(ids, scrollTop = 0) {
  selected = new Set();
  cursor = -1;
  grid.show(ids, scrollTop);
}

export function sort() {
  return inTurn(async () => {
    const chosen = Object.fromEntries(new FormData($("filters")));
    const {ids, end, revision} = await ask("order", chosen);
    listing = {filters: chosen, end, revision, isSorted: true};
    sortedItselfAt = -Infinity;
    outer = null;
    replaceGrid(ids);
    render();
  });
}

export function showOnly(filter, value) {
  for (const select of filters) select.value = "";
  filters[filter].value = value;
  sort();
}

function showSimilar(id) {
  inTurn(async () => {
    const {ids} = await ask(`similar/${id}`);
    outer ??= {ids: grid.items, scrollTop: $("scroller").scrollTop, cursor};
    replaceGrid(ids);
    selected = new Set(ids);
    $("group-note").textContent = `${counted(ids.length, "photo")}, to decide together`;
    render();
  });
}

function goBack() {
  replaceGrid(outer.ids, outer.scrollTop);
  cursor = outer.cursor;
  outer = null;
  render();
}

// Selecting and marking

function select(index, isRange = false) {
  if (isRange && cursor >= 0) {
    const range = grid.items.slice(Math.min(cursor, index), Math.max(cursor, index) + 1);
    for (const id of range) selected.add(id);
  } else if (!selected.delete(grid.items[index])) {
    selected.add(grid.items[index]);
  }
  cursor = index;
  highlight();
}

function moveTo(index) {
  cursor = Math.max(0, Math.min(grid.items.length - 1, index));
  grid.reveal(cursor);
}

// The card under the cursor. A key never acts on one that is out of sight: it brings the cursor back.
function cardInSight() {
  if (cursor >= 0 && grid.isInSight(cursor)) return cardAt(cursor)?.photo && cardAt(cursor);
  if (grid.items.length) moveTo(grid.first);
  return null;
}

async function markChosen(isPrivate) {
  if (selected.size) {
    const chosen = selected;
    selected = new Set();  // At once, so that the next key is not for these photos.
    highlight();
    const shown = grid.items;
    const isSaved = await mark([...chosen], isPrivate, {selection: true});
    if (!isSaved && shown === grid.items && !selected.size) selected = chosen;
    return highlight();
  }
  const card = cardInSight();
  if (!card) return;
  mark([card.id], isPrivate);
  moveTo(cursor + 1);
}

function open(index) {
  const card = cardAt(index);
  if (!card?.photo?.url) return;
  cursor = index;
  highlight();
  const button = (name, action) => element("button", {onclick: () => action()}, name);
  const undo = button("Undo", undoEnlarged);
  const steps = [button("Previous", () => step(-1)), undo, button("Next", () => step(1))];
  const dialog = card.enlarge(element("div", {className: "row"}, ...steps));
  enlarged = {card, dialog, undo};
  render();
  dialog.addEventListener("close", () => {
    if (enlarged?.dialog !== dialog) return;
    enlarged = null;
    if (!document.querySelector(".enlarged[open]")) $("scroller").focus();
  });
}

// While a photo is enlarged, no other can be seen, so Undo reaches only a verdict on this one.
const canUndo = (card) => Boolean(state.undo?.only.includes(card.id));

function undoEnlarged() {
  const {card} = enlarged;
  inTurn(() => canUndo(card) && change("undo", {action: state.undo.id}));
}

// Undoes or redoes, and brings a photo that it changed into sight.
export function goThroughHistory(direction) {
  travel(direction, (id) => grid.items.includes(id) && moveTo(grid.items.indexOf(id)));
}

function step(by) {
  let index = cursor + by;
  while (cardAt(index)?.photo && !cardAt(index).photo.url) index += by;
  if (!cardAt(index)?.photo) return;
  enlarged.dialog.close();
  moveTo(index);
  open(index);
}

export function takeKey(key, event) {
  isTouched = true;
  const steps = {arrowleft: -1, arrowright: 1, arrowup: -grid.columns, arrowdown: grid.columns};
  if (enlarged) {
    if (key in steps) step(Math.sign(steps[key]));
    else if (key === "p" || key === "f") mark([enlarged.card.id], key === "p");
    else if (key === "u" && !event.shiftKey) undoEnlarged();
    else if (key === "c" && enlarged.card.photo.coverable) editBoxes(enlarged.card.photo);
    else if (key === "x") mark([enlarged.card.id], null);
    else return false;
  } else if (key in steps) {
    if (!cardInSight()) return true;
    const from = cursor;
    moveTo(cursor + steps[key]);
    if (event.shiftKey) {
      const to = cursor;
      cursor = from;
      select(to, true);
    }
  } else if (key === "p" || key === "f") {
    markChosen(key === "p");
  } else if (key === " ") {
    if (cardInSight()) select(cursor);
  } else if (key === "enter") {
    if (cardInSight()) open(cursor);
  } else if (key === "c") {
    if (cardInSight()?.photo.coverable) editBoxes(cardAt(cursor).photo);
  } else if (key === "a") {
    if (cardInSight()?.photo.similar) showSimilar(grid.items[cursor]);
  } else if (key === "u") {
    goThroughHistory(event.shiftKey ? "redo" : "undo");
  } else if (key === "x") {
    if (cardInSight() && cardAt(cursor).photo.verdict !== null) mark([grid.items[cursor]], null);
  } else if (key === "escape") {
    if (outer) goBack();
    selected = new Set();
    highlight();
  } else {
    return false;
  }
  return true;
}

// Drawing

function createCard(id, index) {
  const card = new Card(id, {
    open: () => open(index),
    showSimilar: () => showSimilar(id),
    select: (event) => {
      event.target.blur();  // Keys are not heard in a field.
      select(index, event.shiftKey);
    },
  });
  card.node.querySelector(".verdicts").addEventListener("click", () => {
    cursor = index;  // The next key is for the card that was last used.
    highlight();
  });
  return card;
}

function highlight() {
  for (const [id, card] of grid.cells) card.highlight(selected.has(id), id === grid.items[cursor]);
  $("select").textContent = selected.size ? `Clear ${number(selected.size)}` : "Select all";
  $("select").disabled = !grid.items.length;
  $("private").disabled = $("fine").disabled = !selected.size;
}

function drawn() {
  highlight();
  $("empty").hidden = grid.items.length > 0 || !listing;
  if (state) describeCards();
}

// `choices` are [value, name, count]. The chosen one stays, though no photo has it any more.
function offer(menu, everything, choices) {
  menu.classList.toggle("set", Boolean(menu.value));
  if (menu === document.activeElement) return;  // It may be open.
  const chosen = menu.value;
  if (chosen && !choices.some(([value]) => value === chosen)) choices.push([chosen, chosen, 0]);
  const options = choices.map(([value, name, count]) => new Option(`${name} (${number(count)})`, value));
  options.unshift(new Option(everything, ""));
  if (options.length === menu.length && options.every((option, index) => option.isEqualNode(menu[index]))) return;
  menu.replaceChildren(...options);
  menu.value = chosen;
}

export function render() {
  const named = (counts) => counts.map(([name, count]) => [name, name, count]);
  offer(filters.show, "Decision", Object.entries(SHOWN).map(([kind, name]) => [kind, name, state.counts[kind]]));
  offer(filters.reason, "Reason", named(state.reasons));
  offer(filters.kind, "Kind", state.rules.filter((rule) => rule.photos).map(({kind, photos}) => [kind, kind, photos]));
  offer(filters.exposes, "Exposes", named(state.exposes));
  offer(filters.age, "Added", [["new", "Not seen before", state.counts.new]]);
  if (enlarged) enlarged.undo.disabled = !canUndo(enlarged.card);
  $("filters").hidden = Boolean(outer);
  $("group").hidden = !outer;
  $("empty").textContent = state.scan.running ? "Photos appear here as they are scanned." : "There is no such photo.";
  $("sort").classList.toggle("primary", Boolean(listing) && listing.revision < state.revision);
  grid.draw();
  extend();
  keepSorted();
}

$("scroller").onpointermove = () => (stirredAt = performance.now());
$("scroller").onpointerdown = $("scroller").onscroll = () => (isTouched = true);
$("scroller").addEventListener("click", (event) => {
  isTouched = true;
  if (performance.now() - sortedItselfAt > REACTION) return;
  event.stopPropagation();
  event.preventDefault();
  notify("nothing was done: the photos had just moved. Now they stay", {brief: true});
}, {capture: true});
$("filters").onchange = (event) => {
  event.target.blur();
  sort();
};
$("select").onclick = once(() => {
  isTouched = true;
  selected = new Set(selected.size ? [] : grid.items);
  highlight();
});
$("private").onclick = once(() => markChosen(true));
$("fine").onclick = once(() => markChosen(false));
$("sort").onclick = once(sort);
$("back").onclick = once(goBack);
