// One photo in the grid, and the same photo enlarged. A card shows one place for all its life.

import {mark} from "./review-state.js";
import {element, enlarge, number, once, picture} from "../shared/shared.js";

// What is said of a photo, and the two buttons that overrule it.
class Judgement {
  words = element("div");

  constructor(place) {
    const button = (name, className, isPrivate) =>
      element("button", {className, disabled: true, onclick: once(() => mark([place], isPrivate))}, name);
    this.private = button("Private", "private", true);
    this.fine = button("Fine", "public", false);
    this.buttons = element("div", {className: "verdicts"}, this.private, this.fine);
  }

  show(photo) {
    this.words.className = `words ${photo.decision}`;
    this.words.title = [photo.why, photo.exposes, photo.name].filter(Boolean).join("\n");
    this.words.replaceChildren(
      element("strong", {}, photo.heading),
      element("span", {className: "why"}, photo.why),
      element("span", {}, photo.exposes),
      element("small", {}, photo.name),
    );
    this.private.disabled = this.fine.disabled = !photo.markable;
    this.private.ariaPressed = photo.verdict === true;
    this.fine.ariaPressed = photo.verdict === false;
  }
}

export class Card {
  photo = null;  // Until the server has described it.
  revision = -1;
  #judgements;

  constructor(place, {open, select, showAlike}) {
    const judgement = new Judgement(place);
    this.place = place;
    this.#judgements = new Set([judgement]);
    this.frame = element("button", {className: "thumbnail", onclick: once(open)});
    this.box = element("input", {type: "checkbox", onclick: select});
    this.alike = element("button", {className: "alike", hidden: true, onclick: once(showAlike)});
    const parts = [this.frame, element("label", {}, this.box), this.alike, judgement.words, judgement.buttons];
    this.node = element("div", {className: "card", role: "listitem"}, ...parts);
  }

  show(photo, revision) {
    if (!this.photo) {
      const blank = element("span", {className: "picture missing"}, "No picture");
      this.frame.append(photo.url ? picture(photo, "small") : blank);
      this.box.ariaLabel = `Select ${photo.name}`;
    }
    Object.assign(this, {photo, revision});
    this.alike.hidden = !photo.alike;
    this.alike.textContent = `${number(photo.alike + 1)} alike`;
    for (const judgement of this.#judgements) judgement.show(photo);
  }

  highlight(isSelected, hasCursor) {
    this.box.checked = isSelected;
    this.node.classList.toggle("selected", isSelected);
    this.node.classList.toggle("cursor", hasCursor);
  }

  // Returns the dialog.
  enlarge(...controls) {
    const judgement = new Judgement(this.place);
    judgement.show(this.photo);
    this.#judgements.add(judgement);
    const dialog = enlarge(this.photo, judgement.words, judgement.buttons, ...controls);
    dialog.addEventListener("close", () => this.#judgements.delete(judgement));
    return dialog;
  }

  remove() {
    // After a long scroll, the server would else decode every photo that went by.
    this.frame.querySelector("img")?.removeAttribute("src");
    this.node.remove();
  }
}
