// What the server last said, and the requests that change it.
// A photo is known by its `id`, a number that never means another photo while the server runs.

import {$, counted, inTurn, notify, number, request} from "../shared/shared.js";

export let state = null;
const watchers = [];

export const watch = (watcher) => watchers.push(watcher);

function adopt(news) {
  if (state && news.revision < state.revision) return;  // It was overtaken on its way here.
  state = {...state, ...news};
  for (const watcher of watchers) watcher();
}

let changes = 0;  // How many this tab has begun or ended.

export async function refresh() {
  const before = changes;
  const news = await request("state");
  if (state && news.run !== state.run) $("restarted").showModal();
  else if (changes === before) adopt(news);
}

// A server that was started since this page was loaded refuses the request.
export function ask(path, query = {}, body = undefined) {
  return request(`${path}?${new URLSearchParams({...query, run: state.run})}`, body);
}

// The note appears only once the server has said that the change is on disk.
export async function change(path, body) {
  changes += 1;
  const {note, ...news} = await ask(path, {}, body).catch((error) => {
    document.querySelector(".enlarged")?.close();  // It would cover the complaint.
    throw error;
  }).finally(() => (changes += 1));
  if (!note) return news;
  notify(note, {brief: true});
  adopt(news);
  return news;
}

// Resolves to "all", to "others" or to nothing.
function askWhetherToOverrule({photos, private: count, by_owner, covered}) {
  const who = by_owner ? ` You called ${number(by_owner)} of them private yourself.` : "";
  const boxes = covered ? ` “Fine” would drop the boxes that you put on ${counted(covered, "photo")}.` : "";
  const among = photos > 1 ? `${number(count)} of these ${counted(photos, "photo")}` : "This photo";
  $("overrule-text").textContent = `${among} ${count === 1 ? "is private, or a version of a private photo" : "are private, or versions of private photos"}.${who}${boxes}`;
  $("overrule-others").hidden = count === photos;
  $("overrule-others").textContent = `Mark only the other ${number(photos - count)} as fine`;
  $("overrule-all").textContent = photos > 1 ? `Mark all ${number(photos)} as fine` : "Mark it as fine";
  $("overrule").returnValue = "";
  $("overrule").showModal();
  return new Promise((resolve) => ($("overrule").onclose = () => resolve($("overrule").returnValue)));
}

// `isPrivate` is true or false, or null to remove the verdict. Resolves to whether it was saved.
// A `selection` may hold photos that are out of sight, so it overrules "private" only after a question.
// What was `proposed` overrules no verdict at all.
export async function mark(ids, isPrivate, {selection = false, proposed = false} = {}) {
  let isSaved = false;
  await inTurn(async () => {
    const body = {ids, private: isPrivate, in_sight: !selection, proposed};
    const {overruled} = await change("mark", body);
    const answer = overruled ? await askWhetherToOverrule(overruled) : "none";
    if (overruled && answer) await change("mark", {...body, overrule: answer === "all"});
    isSaved = Boolean(answer);
  });
  return isSaved;
}

// Says that each photo is fine under its `regions`. Resolves to whether that was saved.
export const cover = (ids, regions, {proposed = false} = {}) => inTurn(() => change("cover", {ids, regions, proposed}));

// `step` is "undo" or "redo". It calls `then` with the id of a photo that has changed, or with null.
export function travel(step, then = () => {}) {
  return inTurn(async () => {
    if (state[step]) await then((await change(step, {action: state[step].id})).id);
  }, {dependent: true});
}
