// What the server last said, and the requests that change it.
// A photo is known by its `place`, a number that never means another while the server runs.

import {$, inTurn, notify, request} from "../shared/shared.js";

export let state = null;
const watchers = [];

export const watch = (watcher) => watchers.push(watcher);

function adopt(news) {
  if (state && news.revision < state.revision) return;  // It was overtaken on its way here.
  state = {...state, ...news};
  for (const watcher of watchers) watcher();
}

export async function refresh() {
  const news = await request("state");
  if (state && news.run !== state.run) $("restarted").showModal();
  else adopt(news);
}

// A request that speaks of places. A server that was started since refuses it.
export function ask(path, query = {}, body = undefined) {
  return request(`${path}?${new URLSearchParams({...query, run: state.run})}`, body);
}

// The note appears only once the server has said that the change is on disk.
async function change(path, body) {
  const {note, ...news} = await ask(path, {}, body).catch((error) => {
    document.querySelector(".enlarged")?.close();  // It would cover the complaint.
    throw error;
  });
  notify(note, {brief: true});
  adopt(news);
  return news;
}

// Resolves to whether the verdict was saved.
export function mark(places, isPrivate) {
  return inTurn(() => change("mark", {places, private: isPrivate}));
}

// Calls `then` with the place of a photo whose verdict was taken back, if there is one.
export function undo(then = () => {}) {
  return inTurn(async () => {
    if (state.undo) await then((await change("undo", {action: state.undo})).place);
  }, {dependent: true});
}
