// What the views of the labelling page share: the project's state, and the ways to change it.

import {element, notify, once, request, warn} from "../shared/shared.js";

export const NONE = 0, SKIP = -1;
const KEYS = "123456789abcdefghijklmopqrtvwxyz";  // Without n, s and u.

export let state = null;  // What the server last said.
let listener = null;

export const onState = (callback) => { listener = callback; };
export const answers = () => [...state.classes, state.none];
export const nameOf = (id) => answers().find((entry) => entry.id === id)?.name;
export const hasLabel = (photo) => photo.answer !== null && photo.answer !== SKIP;
export const isAnswerKey = (key) => key.length === 1 && `${KEYS}n0`.includes(key);

export function answerOfKey(key) {
  return key === "n" || key === "0" ? NONE : state.classes[KEYS.indexOf(key)]?.id;
}

export function setState(fresh) {
  state = fresh;
  if (state.warnings.length) warn(state.warnings.join("\n"));
  listener();
}

// The note appears only once the server has said that the change is on disk.
export async function change(path, body) {
  const fresh = await request(path, body);
  notify(fresh.note, {brief: path === "answer"});
  setState(fresh);
}

// An answer of null clears the label.
export async function label(photo, answer) {
  const body = {photo: photo.id, answer, replaces: photo.replaces ?? photo.answer};
  try {
    await change(answer === null ? "clear_label" : "answer", body);
    photo.answer = answer;
    delete photo.replaces;
  } catch (error) {
    if (error.status === 409) photo.replaces = (await request(`photo/${photo.id}`)).answer;
    throw error;
  }
}

// A button for each class, with its key. That of the class `marked` stands out.
export function classButtons(marked, choose) {
  return state.classes.map((entry, index) => element(
    "button",
    {className: entry.id === marked ? "suggested" : "", onclick: once(() => choose(entry.id))},
    ...(KEYS[index] ? [element("kbd", {}, KEYS[index].toUpperCase()), " "] : []),
    entry.name,
  ));
}
