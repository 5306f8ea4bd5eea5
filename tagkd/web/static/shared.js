// What every page needs: elements, requests, notices, turns, keys and photos.
// A page has the elements #error and #status. Users' text goes in only as text, never as markup.

export const $ = (id) => document.getElementById(id);
export const number = (count) => count.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Requests

let project = null;  // From the first answer that names one. The server refuses any other's tab.

async function send(path, body) {
  const options = {headers: {}};
  if (project) options.headers["X-Project"] = project;
  if (body) {
    const isFile = body instanceof File;
    options.method = "POST";
    options.headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
    options.body = isFile ? body : JSON.stringify(body);
  }
  const response = await fetch(path, options).catch(() => {
    throw new Error(
      "the server does not answer, so this is not confirmed. Start it, and open its new address.");
  });
  if (response.ok) return response;
  const content = await response.json().catch(() => ({error: response.statusText}));
  throw Object.assign(new Error(content.error), {status: response.status});
}

// The JSON of api/<path>. With a body, an object or a File, it is a POST.
export async function request(path, body) {
  const content = await (await send(`api/${path}`, body)).json();
  project ??= content.project;
  return content;
}

// Unlike a plain link, this shows a refusal on the page.
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send(path)).blob());
  element("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Notices

// A `brief` note is cut to one line, so that it never covers a button.
export function notify(text, {brief = false} = {}) {
  $("error").hidden = true;
  Object.assign($("status"), {textContent: text, className: brief ? "brief" : ""});
}

// Beside a note, for what was done but needs a look.
export function warn(text) {
  Object.assign($("error"), {textContent: text, className: "warning", hidden: false});
}

export function complain(text) {
  $("status").textContent = "";
  Object.assign($("error"), {textContent: text, className: "", hidden: false});
}

// Turns

const waiting = [];

async function drain() {
  document.body.classList.add("busy");
  while (waiting.length) {
    const {work, resolve} = waiting[0];
    try {
      await work();
      resolve(true);
    } catch (error) {
      const dropped = waiting.slice(1).filter((entry) => entry.dependent);
      for (const entry of dropped) {
        waiting.splice(waiting.indexOf(entry), 1);
        entry.resolve(false);
      }
      const lost = dropped.length ? ` (Also not done: the ${counted(dropped.length, "key")} after it.)` : "";
      complain(error.message + lost);
      resolve(false);
    }
    waiting.shift();
  }
  document.body.classList.remove("busy");
}

// Runs `work` after all that came before it, and shows its failure. Resolves to whether it succeeded.
// Work that is `dependent` is dropped if work before it fails: an answer would land on the wrong photo.
export function inTurn(work, {dependent = false} = {}) {
  return new Promise((resolve) => {
    if (waiting.push({work, dependent, resolve}) === 1) drain();
  });
}

// Keys and clicks

// Calls `handle(key, event)`, with the key in lower case, unless it is held, typed into a field,
// part of a shortcut of the browser's, or presses a button. `handle` returns whether it took the key.
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, select, textarea")) return;
    if ((key === "enter" || key === " ") && event.target.closest("button, a, summary")) return;
    if (handle(key, event)) event.preventDefault();
  });
}

// A held Enter would press a focused button, or send a form, again and again.
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
});

// The second click of a double click would send a form again, with whatever it holds by then.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form) event.preventDefault();
});

// A click handler for a button that moves on. The second click of a double click does nothing,
// and the button gives up the focus, so that Enter means what the page says.
export function once(action) {
  return (event) => {
    event.currentTarget.blur();
    if (event.detail < 2) action();
  };
}

// A click handler for a button that may be pressed many times in a row, as Undo is.
export function each(action) {
  return (event) => {
    event.currentTarget.blur();
    action();
  };
}

// Makes each button with `data-step="undo"` or `"redo"` say what it would do.
export function showHistory(state) {
  for (const button of document.querySelectorAll("[data-step]")) {
    const action = state[button.dataset.step];
    button.disabled = !action;
    button.title = action ? `${button.dataset.step === "undo" ? "Take back" : "Restore"} ${action.about}` : "";
  }
}

// Photos, each with a `url` that has a query, and a `name`

// The size is small, large or full. A photo that cannot be shown gives way to the reason.
export function picture(photo, size, properties = {}) {
  const image = element("img", {className: "picture", alt: photo.name, ...properties});
  image.onerror = async () => {
    const reason = await send(image.src).then(() => "it could not be loaded", (error) => error.message);
    const words = `${photo.name}: ${reason}`;
    image.replaceWith(element("span", {id: image.id, className: "picture missing", title: words}, words));
  };
  image.src = `${photo.url}&size=${size}`;
  return image;
}

// An enlarged photo is an entry in the browser's history, so that Back closes it.
let leaving = Promise.resolve();  // Until the entry of a dialog that was closed is gone.
const enlargedDialog = () => document.querySelector(".enlarged[open]");
let hasLeft = null;

window.addEventListener("popstate", () => {
  if (hasLeft) hasLeft();
  else enlargedDialog()?.close();
  hasLeft = null;
});

function leaveEntry() {
  if (!history.state?.isEnlarged || enlargedDialog() || hasLeft) return;
  leaving = new Promise((resolve) => (hasLeft = resolve));
  history.back();
}

// Shows a photo over the page, above `controls`, until Escape, Back or a click beside them. Returns the dialog.
export function enlarge(photo, ...controls) {
  leaving.then(() => enlargedDialog() && !history.state?.isEnlarged && history.pushState({isEnlarged: true}, ""));
  const close = element("button", {onclick: () => dialog.close()}, element("kbd", {}, "Esc"), " Close");
  const side = element("div", {}, element("p", {}, element("small", {}, photo.name), close), ...controls);
  const dialog = element("dialog", {className: "enlarged", ariaLabel: photo.name, tabIndex: -1}, picture(photo, "full"), side);
  dialog.onclick = (event) => {
    if (event.detail === 1 && event.target.matches("dialog, dialog > .picture")) dialog.close();
  };
  dialog.onclose = () => {
    dialog.remove();
    leaveEntry();
  };
  document.body.append(dialog);
  dialog.showModal();
  dialog.focus();
  return dialog;
}

// A small photo that calls `open` when it is pressed.
export function thumbnail(photo, open = () => enlarge(photo)) {
  const properties = {type: "button", className: "thumbnail", title: photo.name, onclick: open};
  return element("button", properties, picture(photo, "small", {loading: "lazy"}));
}
