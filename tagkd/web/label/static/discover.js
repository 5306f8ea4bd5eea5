// Discover: groups of photos to name.

import {$, counted, element, inTurn, request, thumbnail} from "../shared/shared.js";
import {change, state} from "./project.js";

const FEWEST = 2, MOST = 60;
const fields = () => [...$("concepts").querySelectorAll("input")];

// What has been typed outlives a reload, an undo and other counts. A group is known by its photos.
const loadDraft = () => JSON.parse(localStorage.getItem(state.project)) ?? {count: null, names: {}};
let count = null;

function editDraft(edit) {
  const draft = loadDraft();
  edit(draft);
  localStorage.setItem(state.project, JSON.stringify(draft));
}

function card(concept, index, names) {
  const key = `${count}: ${concept.photos.map((photo) => photo.id)}`;
  const field = element("input", {
    ariaLabel: `The name of group ${index + 1}`, placeholder: "Name it, or leave it out",
    maxLength: 100, enterKeyHint: "next", value: names[key] ?? "",
  });
  field.oninput = () => editDraft((draft) => { draft.names[key] = field.value; });
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.repeat || event.isComposing) return;
    event.preventDefault();
    (fields()[index + 1] ?? $("start")).focus();
  };
  const thumbnails = concept.photos.map((photo) => Object.assign(thumbnail(photo), {tabIndex: -1}));
  const about = [counted(concept.size, "photo"), concept.tags.join(", ")].filter(Boolean).join(": ");
  return element("div", {className: "concept"}, ...thumbnails, field, element("small", {}, about));
}

export async function open(wanted = loadDraft().count) {
  const found = await request(wanted ? `concepts?count=${wanted}` : "concepts");
  count = found.count;
  editDraft((draft) => { draft.count = count; });
  $("fewer").disabled = count <= FEWEST;
  $("more").disabled = count >= MOST;
  const {names} = loadDraft();
  $("concepts").replaceChildren(...found.concepts.map((concept, index) => card(concept, index, names)));
}

// A step stops at a count that has names, which its rounding might otherwise always pass over.
function stepTowards(goal) {
  const named = Object.keys(loadDraft().names).map((key) => parseInt(key));
  const between = named.filter((other) => (other - count) * (goal - other) > 0);
  return open((goal > count ? Math.min : Math.max)(goal, ...between));
}

$("fewer").onclick = () => inTurn(() => stepTowards(Math.max(FEWEST, Math.round(count / 1.5))));
$("more").onclick = () => inTurn(() => stepTowards(Math.min(MOST, Math.round(count * 1.5))));
$("start").onclick = () => inTurn(async () => {
  if (state.classes.length) return;  // A second click.
  await change("name_concepts", {count, names: fields().map((field) => field.value)});
  $("start").blur();
});
