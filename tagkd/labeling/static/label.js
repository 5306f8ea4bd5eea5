// The labelling page. Users' text goes into the page only as text nodes, never as markup.

import {$, element, inTurn, notify, number, once, percent, request} from "./shared.js";

const NONE = 0, SKIP = -1;
const KEYS = "123456789abcdefghijklmopqrtvwxyz";  // Without n, s and u.

let state = null;  // What the server last said.
let conceptCount = null;
let shownClass = null;
const upcoming = new Image();

function thumbnail(photo) {
  const title = [photo.name, photo.tags.join(", ")].join("\n");
  return element("img", {src: `${photo.url}&size=small`, alt: photo.name, title, loading: "lazy"});
}

const answers = () => [...state.classes, state.none];
const nameOf = (id) => answers().find((entry) => entry.id === id).name;

// The note appears only once the server has said that the change is on disk.
async function change(path, body, note = "") {
  state = await request(path, body);
  notify(state.note || note);
  render();
}

async function label(photo, answer) {
  const note = answer === SKIP ? `skipped ${photo.name}` : `saved ${photo.name} as “${nameOf(answer)}”`;
  try {
    await change("answer", {photo: photo.id, answer, replaces: photo.replaces ?? photo.answer}, note);
    photo.answer = answer;
    delete photo.replaces;
  } catch (error) {
    if (error.status === 409) photo.replaces = (await request(`photo/${photo.id}`)).answer;
    throw error;
  }
}

function answer(value) {
  if (state.queue.length) inTurn(() => label(state.queue[0], value));
}

function undo() {
  if (state.undo) inTurn(() => change("undo", {action: state.undo}));
}

function renderQuestion() {
  const [photo, next] = state.queue;
  $("question").hidden = !photo;
  $("done").hidden = Boolean(photo);
  $("none").disabled = $("skip").disabled = !photo;
  $("undo").disabled = !state.undo;
  const suggested = photo?.suggested ?? null;
  $("none").className = suggested === NONE ? "suggested" : "";
  $("answers").replaceChildren(...state.classes.map((entry, index) => element(
    "button",
    {className: entry.id === suggested ? "suggested" : "", disabled: !photo, onclick: once(() => answer(entry.id))},
    ...(KEYS[index] ? [element("kbd", {}, KEYS[index].toUpperCase()), " "] : []),
    entry.name,
  )));
  if (!photo) return $("prompt").replaceChildren();
  if (suggested !== null) {
    const accept = {className: "suggested", onclick: once(() => answer(suggested))};
    $("prompt").replaceChildren("Suggested: ", element("button", accept, element("kbd", {}, "Enter"), " ", nameOf(suggested)));
  } else {
    $("prompt").textContent = photo.check
      ? "A check photo, drawn at random to measure accuracy. It has no suggestion."
      : "Which class is this?";
  }
  if ($("photo").getAttribute("src") !== photo.url) {
    // A new element, because the old one would show the last photo until this one has loaded.
    $("photo").replaceWith(element("img", {id: "photo", src: photo.url, alt: `The photo ${photo.name}`}));
  }
  $("name").textContent = photo.name;
  $("tags").replaceChildren(...photo.tags.map((tag) => element("span", {}, tag)));
  if (next) upcoming.src = next.url;
}

function renderProgress() {
  const {accuracy, change: moved} = state;
  $("accuracy").textContent = accuracy
    ? `${percent(accuracy.low)} to ${percent(accuracy.high)} accurate` : "No estimate of accuracy yet";
  $("accuracy-note").textContent = accuracy
    ? `Right on ${accuracy.right} of ${accuracy.checked} random check photos, which it never learns from. The range is a 95% interval.`
    : "It comes from random check photos, which come among the questions.";
  $("change").textContent = moved ? `${(100 * moved.share).toFixed(1)}% of predictions changed` : "No change to show yet";
  $("change-note").textContent = moved
    ? `In your last ${moved.steps === 1 ? "label" : `${moved.steps} labels`}. Once this stays near zero, more labels add little.`
    : "Label a few more photos first.";
  if (!answers().some((entry) => entry.id === shownClass)) shownClass = state.classes[0].id;
  $("remove").hidden = answers().find((entry) => entry.id === shownClass).labelled > 0;
  $("counts").replaceChildren(...answers().map((entry) => element(
    "tr", {ariaCurrent: entry.id === shownClass ? "true" : null},
    element("th", {scope: "row"}, element("button", {onclick: () => inTurn(() => showClass(entry.id, true))}, entry.name)),
    element("td", {}, number(entry.labelled)),
    element("td", {}, number(entry.predicted)),
  )));
}

function tile(photo, predicted) {
  const select = element("select", {ariaLabel: `The class of ${photo.name}`});
  const figure = element("figure", {}, thumbnail(photo), select);
  figure.dataset.photo = photo.id;
  const show = () => {
    const labelled = photo.answer !== null && photo.answer !== SKIP;
    figure.className = labelled ? "labelled" : "";
    select.replaceChildren(
      ...(labelled ? [] : [element("option", {value: "", disabled: true}, `${nameOf(predicted)}?`)]),
      ...answers().map((entry) => element("option", {value: entry.id}, entry.name)),
    );
    select.value = labelled ? photo.answer : "";
  };
  select.onchange = () => {
    const chosen = Number(select.value);
    inTurn(() => label(photo, chosen)).then(show);
  };
  show();
  return figure;
}

// Corrections reorder a class, so the server is asked from the top for photos not yet shown.
async function extendGrid() {
  const shown = new Set([...$("grid").children].map((figure) => Number(figure.dataset.photo)));
  let start = 0, page, fresh;
  do {
    page = await request(`grid/${shownClass}?start=${start}`);
    start += page.photos.length;
    fresh = page.photos.filter((photo) => !shown.has(photo.id));
  } while (!fresh.length && start < page.total);
  $("grid").append(...fresh.map((photo) => tile(photo, shownClass)));
  $("grid-more").hidden = start >= page.total;
}

async function showClass(id, scroll = false) {
  shownClass = id;
  renderProgress();
  $("rename-form").hidden = id === NONE;
  $("class-name").value = nameOf(id);
  $("grid").replaceChildren();
  await extendGrid();
  if (scroll) $("grid").parentElement.scrollIntoView({block: "start"});
}

async function showConcepts(count) {
  const named = [...$("concepts").querySelectorAll("input")].some((input) => input.value);
  if (named && !confirm("New groups will replace these, and the names that you have typed.")) return;
  const found = await request(count ? `concepts?count=${count}` : "concepts");
  conceptCount = found.count;
  $("fewer").disabled = conceptCount <= 2;
  $("more").disabled = conceptCount >= 60;
  $("concepts").replaceChildren(...found.concepts.map((concept, index) => element(
    "div", {className: "concept"},
    ...concept.photos.map(thumbnail),
    element("input", {ariaLabel: `The name of group ${index + 1}`, placeholder: "Name it, or leave it out", maxLength: 100}),
    element("small", {}, [`${number(concept.size)} photos`, concept.tags.join(", ")].filter(Boolean).join(": ")),
  )));
}

function currentView() {
  if (!state.classes.length) return "discover";
  return ["progress", "export"].find((name) => location.hash === `#${name}`) ?? "label";
}

function render() {
  const view = currentView();
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== `view-${view}`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  document.querySelector("nav").hidden = view === "discover";
  $("count").textContent = `${number(state.labelled)} of ${number(state.photos)} labelled`
    + (state.skipped ? `, ${number(state.skipped)} skipped` : "");
  if (view === "label") renderQuestion();
  if (view === "progress") renderProgress();
}

async function refresh() {
  const fresh = await request("state");
  if (state && state.project !== fresh.project) return location.reload();
  state = fresh;
  render();
  if (currentView() === "discover" && !conceptCount) await showConcepts();
  if (currentView() === "progress") await showClass(shownClass);
}

function onSubmit(id, work) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    inTurn(work);
  };
}

$("none").onclick = once(() => answer(NONE));
$("skip").onclick = once(() => answer(SKIP));
$("undo").onclick = once(undo);
$("grid-more").onclick = () => inTurn(extendGrid);
$("fewer").onclick = () => inTurn(() => showConcepts(Math.max(2, Math.floor(conceptCount / 1.5))));
$("more").onclick = () => inTurn(() => showConcepts(Math.min(60, Math.ceil(conceptCount * 1.5))));
$("remove").onclick = once(() => inTurn(() => change("remove_class", {id: shownClass}, "removed").then(refresh)));
$("save").onclick = () => inTurn(() => change("save", {}));
for (const button of document.querySelectorAll("[data-import]")) button.onclick = () => $("file").click();
$("file").onchange = async () => {
  const [file] = $("file").files;
  if (file) await inTurn(() => change(`import?name=${encodeURIComponent(file.name)}`, file));
  $("file").value = "";
};
onSubmit("concepts-form", () => {
  const names = [...$("concepts").querySelectorAll("input")].map((input) => input.value);
  return change("name_concepts", {count: conceptCount, names});
});
onSubmit("add-form", async () => {
  await change("add_class", {name: $("new-class").value}, `added “${$("new-class").value}”`);
  $("new-class").value = "";
  document.activeElement.blur();
});
onSubmit("rename-form", async () => {
  await change("rename_class", {id: shownClass, name: $("class-name").value}, "renamed");
  await showClass(shownClass);
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, select");
  if (!state || currentView() !== "label" || typing || event.repeat) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase(), suggested = state.queue[0]?.suggested ?? null;
  const chosen = key.length === 1 && state.classes[KEYS.indexOf(key)];
  if (chosen) answer(chosen.id);
  else if (key === "n" || key === "0") answer(NONE);
  else if (key === "s") answer(SKIP);
  else if (key === "u") undo();
  else if (key === "enter" && suggested !== null && !event.target.closest("button, a")) answer(suggested);
});
window.addEventListener("hashchange", () => {
  document.activeElement.blur();
  if (state) render();
  inTurn(refresh);
});
inTurn(refresh);
