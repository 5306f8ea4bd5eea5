// A photo with a box around each thing that flags it.

import {element, picture} from "../shared/shared.js";

// Lays `node` over the part of a frame that `region` names, as [left, top, right, bottom].
export function position(node, [left, top, right, bottom]) {
  node.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return node;
}

// An element that fills its parent, with `children` in a frame of the photo's own proportions.
export function framed(photo, ...children) {
  const frame = element("span", {className: "frame"}, ...children);
  frame.style.setProperty("--aspect", photo.size[0] / photo.size[1]);
  return element("span", {className: "stage"}, frame);
}

// The photo as its covered copy will be.
export function withSolidBoxes(photo, size, regions) {
  return framed(photo, picture(photo, size), ...regions.map((region) => position(element("span", {className: "solid"}), region)));
}

export function withBoxes(photo, size) {
  if (photo.covered.length) return withSolidBoxes(photo, size, photo.covered);
  const boxes = photo.boxes.map((box) => position(element("span", {className: "box"}), box.region));
  return framed(photo, picture(photo, size), ...boxes);
}

// The same, where a press on a box shows that part at the photo's own resolution.
export function zoomable(photo) {
  const holder = element("div", {className: "zoomable"});
  const whole = () => {
    const buttons = photo.boxes.map((box) => position(
      element("button", {className: "box", title: `Zoom to ${box.name}`, onclick: () => zoom(box)}), box.region,
    ));
    holder.replaceChildren(framed(photo, picture(photo, "full"), ...buttons));
  };
  const zoom = ({region: [left, top, right, bottom]}) => {
    const region = [left - 0.02, top - 0.02, right + 0.02, bottom + 0.02];
    const detail = picture({...photo, url: `${photo.url}&region=${region}`}, "full");
    holder.replaceChildren(element("button", {className: "detail", title: "Back to the whole photo", onclick: whole}, detail));
  };
  whole();
  return holder;
}
