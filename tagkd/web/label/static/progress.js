// Progress: the measures, the classes, and each class's photos.

import {$, counted, element, enlarge, inTurn, number, once, percent, request, thumbnail} from "../shared/shared.js";
import {
  NONE, answerOfKey, answers, change, classButtons, hasLabel, isAnswerKey, label, nameOf, setState, state,
} from "./project.js";

const MISTAKES = "mistakes";  // The grid may show these in the place of a class.
const ABOUT_A_CLASS = "The least sure predictions come first, and your labels last.";
const ABOUT_MISTAKES = "Labels and tags that disagree with the picture, the likeliest mistakes first.";

let shownClass = null;
let isChangingClass = false;
let chooseInDialog = null;

function renderMeasures({accuracy, change: moved}) {
  $("accuracy").textContent = accuracy
    ? `${percent(accuracy.low)} to ${percent(accuracy.high)} accurate` : "No estimate of accuracy yet";
  $("accuracy-note").textContent = accuracy
    ? `Right on ${accuracy.right} of ${counted(accuracy.checked, "random check photo")}, before it learns from them. The range is a 95% interval.`
    : "It comes from random check photos, which come among the questions.";
  $("change").textContent = moved ? `${(100 * moved.share).toFixed(1)}% of predictions changed` : "No change to show yet";
  $("change-note").textContent = moved
    ? `In your last ${counted(moved.steps, "label")}. Once this stays near zero, more labels add little.`
    : "Label a few more photos first.";
}

export function render() {
  renderMeasures(state);
  if (shownClass !== MISTAKES && !nameOf(shownClass)) shownClass = state.classes[0].id;
  $("mistakes").className = shownClass === MISTAKES ? "primary" : "";
  $("counts").replaceChildren(...answers().map((entry) => element(
    "tr", {ariaCurrent: entry.id === shownClass ? "true" : null},
    element("th", {scope: "row"}, element("button", {onclick: () => inTurn(() => turnTo(entry.id))}, entry.name)),
    element("td", {}, number(entry.labelled)),
    element("td", {}, number(entry.predicted)),
  )));
}

// The counts and the guesses follow an answer by one refit. Nothing waits for them.
async function catchUp() {
  const asked = state;
  const fresh = await request("state").catch(() => null);  // The next action tells of a fault.
  if (!fresh || state !== asked) return;
  setState(fresh);
  const figures = [...$("grid").children];
  const guesses = await request("guesses", {photos: figures.map((figure) => figure.photo.id)}).catch(() => null);
  if (guesses && state === fresh) figures.forEach((figure) => figure.show(guesses[figure.photo.id]));
}

// A label is saved by a click or a class's key, and never by moving through a list.
function offerClasses(photo, done) {
  const choose = (answer) => {
    dialog.close();
    inTurn(() => label(photo, answer), {dependent: true}).then(done).then(catchUp);
  };
  const none = {className: photo.answer === NONE ? "suggested" : "", onclick: once(() => choose(NONE))};
  const dialog = enlarge(
    photo,
    ...(photo.mistake ? [element("p", {}, describe(photo.mistake))] : []),
    element("div", {className: "answers"}, ...classButtons(photo.answer, choose)),
    element(
      "div", {className: "row"},
      element("button", none, element("kbd", {}, "N"), " None of these"),
      element("button", {disabled: photo.answer === null, onclick: once(() => choose(null))}, "No label"),
    ),
  );
  chooseInDialog = choose;
}

export function onKey(key) {
  if (!document.querySelector("dialog[open]") || !isAnswerKey(key)) return false;
  const answer = answerOfKey(key);
  if (answer !== undefined) chooseInDialog(answer);
  return true;
}

function describe({source, given, likely}) {
  const said = source === "label" ? "Labelled" : "Its tags suggest";
  return `${said} ${nameOf(given)}, but ${source === "label" ? "" : "it "}looks like ${nameOf(likely)}.`;
}

// A tile keeps its place when its label or its guess changes.
function tile(photo) {
  let guess = photo.mistake?.likely ?? (hasLabel(photo) ? null : shownClass);
  const open = () => offerClasses(photo, () => show());
  const button = element("button", {className: "verdict", onclick: open});
  const figure = element("figure", {photo, show}, Object.assign(thumbnail(photo, open), {tabIndex: -1}), button);
  const listedWith = photo.answer;
  const caption = element("small");
  if (photo.mistake) figure.append(caption);
  function show(newGuess = guess) {
    guess = newGuess;
    if (photo.mistake) caption.textContent = photo.answer === listedWith ? describe(photo.mistake) : "Answered.";
    const unlabelled = nameOf(guess) ? `${nameOf(guess)}?` : "No label";
    figure.className = hasLabel(photo) ? "labelled" : "";
    button.textContent = hasLabel(photo) ? nameOf(photo.answer) : unlabelled;
    button.ariaLabel = `${photo.name}: ${button.textContent}`;
  }
  show();
  return figure;
}

// Corrections reorder a class, so the server is asked from the top for photos not yet shown.
async function fillGrid(kept, wanted) {
  const shown = new Set(kept.map((figure) => figure.photo.id));
  const fresh = [];
  let start = 0, page;
  do {
    page = await request(`grid/${shownClass}?start=${start}`);
    start += page.photos.length;
    fresh.push(...page.photos.filter((photo) => !shown.has(photo.id)));
  } while (fresh.length < wanted && start < page.total);
  $("grid").replaceChildren(...kept, ...fresh.map(tile));
  $("grid-more").hidden = start >= page.total;
  $("grid-empty").hidden = page.total > 0;
  $("grid-empty").textContent = shownClass === MISTAKES ? "No likely mistakes." : "No photo is in this class.";
}

// After an undo, as many photos come back as there were, so that the page stays where it is.
export async function open() {
  setState(await request("state"));
  if (!state.classes.length) return;
  const others = state.classes.filter((entry) => entry.id !== shownClass);
  $("grid-about").textContent = shownClass === MISTAKES ? ABOUT_MISTAKES : ABOUT_A_CLASS;
  $("class-forms").hidden = shownClass === NONE || shownClass === MISTAKES;
  $("merge-form").hidden = !others.length;
  $("class-name").value = nameOf(shownClass) ?? "";
  $("heir").replaceChildren(
    element("option", {value: ""}, "Merge into…"),
    ...others.map((entry) => element("option", {value: entry.id}, entry.name)),
  );
  await fillGrid([], $("grid").children.length);
}

async function turnTo(id) {
  shownClass = id;
  $("grid").replaceChildren();
  Object.assign($("grid-empty"), {textContent: "Looking…", hidden: false});
  await open();
  $("shown-class").scrollIntoView({block: "nearest"});
}

async function changeClass(path, body, next = shownClass) {
  if (isChangingClass) return;
  isChangingClass = true;
  const id = shownClass;
  document.activeElement.blur();
  await inTurn(async () => {
    await change(path, {id, ...body});
    shownClass = next;
    await open();
  });
  isChangingClass = false;
}

$("mistakes").onclick = once(() => inTurn(() => turnTo(MISTAKES)));
$("grid-more").onclick = () => inTurn(() => fillGrid([...$("grid").children], 1));
$("remove").onclick = once(() => changeClass("remove_class", {}));
$("rename-form").onsubmit = (event) => {
  event.preventDefault();
  changeClass("rename_class", {name: $("class-name").value});
};
$("merge-form").onsubmit = (event) => {
  event.preventDefault();
  const into = Number($("heir").value);
  changeClass("merge_classes", {into}, into);
};
