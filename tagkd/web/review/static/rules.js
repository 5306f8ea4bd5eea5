// "Rules": a switch for each kind of thing, by which the owner says that it is fine.

import {$, counted, element, inTurn} from "../shared/shared.js";
import {showOnly} from "./photos.js";
import {change, state} from "./state.js";

const rows = new Map();  // By kind.

function createRow({kind, about}) {
  const box = element("input", {type: "checkbox", role: "switch", name: kind});
  const link = element("a", {href: "#photos", onclick: () => showOnly("kind", kind)});
  const row = {box, link, waiting: 0};
  box.onchange = async () => {
    const allowed = box.checked;
    row.waiting += 1;
    await inTurn(() => change("rule", {kind, allowed}));
    row.waiting -= 1;
    render();
  };
  const words = element("span", {}, element("strong", {}, kind), ` ${about}`);
  $("rules").append(element("div", {className: "rule"}, element("label", {className: "choice"}, box, words), link));
  return row;
}

export function render() {
  for (const rule of state.rules) {
    if (!rows.has(rule.kind)) rows.set(rule.kind, createRow(rule));
    const {box, link, waiting} = rows.get(rule.kind);
    if (!waiting) box.checked = rule.allowed;
    box.disabled = rule.implied;
    link.textContent = rule.photos ? counted(rule.photos, "photo") : "";
  }
  $("also").textContent = state.also.length ? `You also call these private: ${state.also.join(", ")}.` : "";
}
