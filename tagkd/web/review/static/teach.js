// "Teach it": one photo at a time, the one whose answer says most about the others.

import {showOnly} from "./photos.js";
import {ask, mark, state, travel} from "./state.js";
import {$, counted, element, inTurn, number, once, picture} from "../shared/shared.js";

const skipped = [];
let question = null;  // The photo on the screen, while it can be answered.
let isLacking = false;  // Whether there was nothing to ask.
let askedAmong = 0;  // How many cards there were when that was last tried again.

function enable(photo) {
  question = photo;
  $("teach-private").disabled = $("teach-fine").disabled = $("skip").disabled = !photo;
}

async function show(photo) {
  enable(null);
  isLacking = !photo;
  $("about").textContent = "";
  if (!photo) return $("question").replaceChildren(element("p", {}, "There is nothing to ask just now."));
  const image = picture(photo, "large");
  $("question").replaceChildren(image);
  const isSeen = await image.decode().then(() => true, () => false);
  if (!isSeen) {
    skipped.push(photo.id);
    return askNext();
  }
  // The model's opinion is left out, so that it does not sway the answer.
  $("about").append("Private, or fine for anyone to see?", element("br"), element("small", {}, photo.name));
  enable(photo);
}

async function askNext() {
  enable(null);
  await show((await ask("question", {}, {skipped})).photo);
}

export const enter = () => inTurn(askNext);

async function answer(isPrivate) {
  const photo = question;
  if (!photo) return;
  enable(null);
  if (await mark([photo.id], isPrivate)) enter();
  else enable(photo);
}

function skip() {
  if (!question) return;
  skipped.push(question.id);
  enable(null);
  enter();
}

export function goThroughHistory(direction) {
  travel(direction, async (id) => {
    if (id === null || direction === "redo") return askNext();
    enable(null);
    await show((await ask("cards", {ids: id})).photos[0]);
  });
}

export function takeKey(key, event) {
  if (key === "p" || key === "f") answer(key === "p");
  else if (key === "s") skip();
  else if (key === "u") goThroughHistory(event.shiftKey ? "redo" : "undo");
  else return false;
  return true;
}

export function render() {
  const {answers, counts, learning, cards} = state;
  const changed = `Your ${counted(answers, "answer")} flagged ${counted(counts.changed, "other photo")}`;
  const start = "A few answers teach it your own idea of private.";
  $("answers").textContent = answers ? `${changed}${learning ? " so far…" : "."}` : start;
  $("see-changed").hidden = !counts.changed;
  $("see-proposed").hidden = !counts.proposed;
  $("see-proposed").textContent = `${number(counts.proposed)} likely fine to confirm`;
  if (isLacking && cards > askedAmong) {
    askedAmong = cards;
    enter();
  }
}

$("teach-private").onclick = once(() => answer(true));
$("teach-fine").onclick = once(() => answer(false));
$("skip").onclick = once(skip);
$("see-changed").onclick = () => showOnly("show", "changed");
