// One photo in the grid, and the same photo enlarged. A card shows one id for all its life.

import {element, enlarge, number, once} from "../shared/shared.js";
import {withBoxes, zoomable} from "./boxes.js";
import {edit} from "./editor.js";
import {ask, cover, mark} from "./state.js";

// Lets the owner place the boxes under which a photo is fine.
export function editBoxes(photo) {
  document.querySelector(".enlarged")?.close();
  edit(photo, ask(`boxes/${photo.id}`), (regions) => cover([photo.id], [regions]), "Fine if covered");
}

// What is said of a photo, and the buttons that overrule it.
class Judgement {
  words = element("div");

  constructor(id) {
    const button = (name, className, isPrivate) =>
      element("button", {className, disabled: true, onclick: once(() => mark([id], isPrivate))}, name);
    this.private = button("Private", "private", true);
    this.fine = button("Fine", "public", false);
    this.cover = element("button", {className: "review", title: "Fine if covered", disabled: true}, "Cover");
    this.clear = Object.assign(button("×", "clear", null), {title: "Remove my verdict", ariaLabel: "Remove my verdict"});
    this.buttons = element("div", {className: "verdicts"}, this.private, this.fine, this.cover, this.clear);
  }

  show(photo) {
    this.words.className = `words ${photo.covered.length ? "public" : photo.decision}`;
    this.words.title = [photo.why, photo.exposes, photo.name].filter(Boolean).join("\n");
    this.words.replaceChildren(
      element("strong", {}, photo.heading),
      element("span", {className: "why"}, photo.why),
      element("span", {}, photo.exposes),
      element("small", {}, photo.name),
    );
    this.private.disabled = this.fine.disabled = !photo.url;
    this.clear.disabled = photo.verdict === null;
    this.cover.disabled = !photo.coverable;
    this.cover.onclick = once(() => editBoxes(photo));
    this.cover.ariaPressed = photo.covered.length > 0;
    this.private.ariaPressed = photo.verdict === true && !photo.covered.length;
    this.fine.ariaPressed = photo.verdict === false;
  }
}

export class Card {
  photo = null;  // Until the server has described it.
  revision = -1;
  #judgements;

  constructor(id, {open, select, showSimilar}) {
    const judgement = new Judgement(id);
    this.id = id;
    this.#judgements = new Set([judgement]);
    this.frame = element("button", {className: "thumbnail", onclick: once(open)});
    this.box = element("input", {type: "checkbox", onclick: select});
    this.similar = element("button", {className: "similar", hidden: true, onclick: once(showSimilar)});
    const parts = [this.frame, element("label", {}, this.box), this.similar, judgement.words, judgement.buttons];
    this.node = element("div", {className: "card", role: "listitem"}, ...parts);
  }

  show(photo, revision) {
    const marks = (one) => JSON.stringify([one.boxes, one.covered]);
    if (!this.photo || marks(this.photo) !== marks(photo)) {
      const blank = element("span", {className: "picture missing"}, "No picture");
      this.frame.replaceChildren(photo.url ? withBoxes(photo, "small") : blank);
      this.box.ariaLabel = `Select ${photo.name}`;
    }
    Object.assign(this, {photo, revision});
    this.similar.hidden = !photo.similar;
    this.similar.textContent = `${number(photo.similar + 1)} similar`;
    for (const judgement of this.#judgements) judgement.show(photo);
  }

  highlight(isSelected, hasCursor) {
    this.box.checked = isSelected;
    this.node.classList.toggle("selected", isSelected);
    this.node.classList.toggle("cursor", hasCursor);
  }

  // Returns the dialog.
  enlarge(...controls) {
    const judgement = new Judgement(this.id);
    judgement.show(this.photo);
    this.#judgements.add(judgement);
    const dialog = enlarge(this.photo, judgement.words, judgement.buttons, ...controls);
    dialog.firstChild.replaceWith(zoomable(this.photo));
    dialog.addEventListener("close", () => this.#judgements.delete(judgement));
    return dialog;
  }

  remove() {
    // After a long scroll, the server would else decode every photo that went by.
    this.frame.querySelector("img")?.removeAttribute("src");
    this.node.remove();
  }
}
