// Label: one photo at a time.

import {$, element, enlarge, inTurn, notify, once, picture, warn} from "../shared/shared.js";
import {NONE, SKIP, answerOfKey, change, classButtons, isAnswerKey, label, nameOf, state} from "./project.js";

const upcoming = new Image();
let shownUrl = null;

// A click is for the photo that is on the page.
function choose(answer) {
  const [photo] = state.queue;
  inTurn(() => label(photo, answer), {dependent: true});
}

// A key is for the photo that is there in its turn, so that one can type ahead.
export function onKey(key) {
  if (!isAnswerKey(key) && key !== "s" && key !== "enter") return false;
  document.querySelector("dialog")?.close();
  inTurn(async () => {
    const [photo] = state.queue;
    if (!photo) return;
    if (key === "enter" && photo.suggested === null) throw new Error("this photo has no suggestion: choose a class.");
    const answer = {s: SKIP, enter: photo.suggested}[key] ?? answerOfKey(key);
    if (answer !== undefined) await label(photo, answer);
  }, {dependent: true});
  return true;
}

function prompt(photo) {
  if (!photo) return [];
  if (photo.answer === NONE) return ["You said “none of these” before. Does a newer class fit?"];
  if (photo.check) return ["A random check photo, to measure accuracy. It has no suggestion."];
  if (photo.suggested === null) return ["Which class is this?"];
  const accept = {className: "suggested", onclick: once(() => choose(photo.suggested))};
  return ["Suggested:", element("button", accept, element("kbd", {}, "Enter"), " ", nameOf(photo.suggested))];
}

export function render() {
  const [photo, next] = state.queue;
  $("question").hidden = !photo;
  $("done").hidden = Boolean(photo);
  $("prompt").replaceChildren(...prompt(photo));
  $("none").className = photo?.suggested === NONE ? "suggested" : "";
  $("answers").replaceChildren(...classButtons(photo?.suggested, choose));
  for (const button of [$("none"), $("skip"), ...$("answers").children]) button.disabled = !photo;
  if (!photo) return;
  if (shownUrl !== photo.url) {
    // A new element, because the old one would show the last photo until this one has loaded.
    $("photo").replaceWith(picture(photo, "large", {id: "photo"}));
    shownUrl = photo.url;
  }
  $("name").textContent = photo.name;
  $("tags").replaceChildren(...photo.tags.map((tag) => element("span", {}, tag)));
  if (next) upcoming.src = `${next.url}&size=large`;
}

$("frame").onclick = once(() => enlarge(state.queue[0]));
$("none").onclick = once(() => choose(NONE));
$("skip").onclick = once(() => choose(SKIP));

// After Enter the field keeps the focus, so that the letters of a second name are not taken for answers.
// A digit there may start a name too, such as "2019 trip". Among such keys alone, it was meant as an answer.
const field = $("new-class");
const ANSWER_KEYS = /^(?!\d{4}$)[usn]*\d[\dusn]*$/i;  // But for a year.
let hasKeptFocus = false;
let isByEnter = false;
field.onpointerdown = field.onblur = () => { hasKeptFocus = false; };
window.addEventListener("hashchange", () => { field.value = ""; });
field.onkeydown = (event) => {
  isByEnter = event.key === "Enter";
  if (event.key === "Escape") field.blur();
};

$("add-form").onsubmit = async (event) => {
  event.preventDefault();
  const name = field.value;
  const keepsFocus = isByEnter && !matchMedia("(pointer: coarse)").matches;
  isByEnter = false;
  field.value = "";
  if (hasKeptFocus && ANSWER_KEYS.test(name)) {
    field.blur();
    return inTurn(() => warn(`“${name}” went into the field for a new class, so nothing was done. Keys answer again now. For a class of that name, press the field first.`));
  }
  if (!name.trim() || !keepsFocus) document.activeElement.blur();
  if (!name.trim()) return;
  hasKeptFocus = keepsFocus;
  const isAdded = await inTurn(async () => {
    await change("add_class", {name});
    if (keepsFocus) notify(`${state.note}. Type another, or press Esc to answer by key.`);
  });
  if (!isAdded && !field.value) field.value = name;
};
