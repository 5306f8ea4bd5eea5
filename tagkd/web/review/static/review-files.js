// The two views that list files: those that were not judged, and what became of a share.

import {ask, refresh, state} from "./review-state.js";
import {$, counted, element, inTurn, notify, number, request} from "../shared/shared.js";

const names = (list) => element("p", {className: "names"}, list.join("\n"));

// Each group is a `cause` with its `names`, which are drawn only once it is opened.
function byCause(groups) {
  return groups.map((group) => {
    const details = element("details", {}, element("summary", {}, `${group.cause} (${number(group.names.length)})`));
    details.ontoggle = () => details.children.length === 1 && details.append(names(group.names));
    details.open = group.names.length <= 10;
    return details;
  });
}

let listed = null;

export const unjudged = {
  render() {
    const current = `${state.unjudged} ${state.scan.running}`;
    if (listed === current) return;
    listed = current;
    inTurn(async () => {
      const {groups} = await request("unjudged");
      $("unjudged").replaceChildren(...(groups.length ? byCause(groups) : ["There are none."]));
    });
  },
};

function outcome({error, warnings, output, copied, already_there, left_out, no_longer_public, listing}) {
  if (error) return [element("div", {className: "alarm", role: "alert"}, `The copying stopped: ${error}`, names(warnings))];
  const parts = [];
  if (no_longer_public.length) {
    const alarm = "Do not share this folder yet. These copies from an earlier time are no longer fine. Delete them first:";
    parts.push(element("div", {className: "alarm", role: "alert"}, element("strong", {}, alarm), names(no_longer_public)));
  }
  const before = already_there ? `, beside ${number(already_there)} already there` : "";
  parts.push(element("p", {}, element("strong", {}, `Copied ${counted(copied, "photo")} to ${output}${before}.`)));
  if (left_out.length) parts.push(element("p", {}, `These were left out. The list is also in ${listing}`));
  return [...parts, ...byCause(left_out)];
}

let reported = 0;

export const share = {
  render() {
    const {counts, scan, learning, sharing} = state;
    const waiting = counts.review ? ` That leaves out ${number(counts.review)} on which you have yet to decide.` : "";
    const changed = counts.changed ? ` Your answers changed ${counted(counts.changed, "other decision")}: look at those first.` : "";
    const ready = `It copies the ${counted(counts.public, "photo")} that you or the model called fine.${waiting}${changed}`;
    $("to-share").textContent = scan.running ? "Wait for the scan to end." : ready;
    $("share").disabled = scan.running || learning || sharing.running;
    $("output").defaultValue = sharing.output;
    if (sharing.running) {
      $("shared").replaceChildren(element("p", {}, "Copying…"));
    } else if (reported !== sharing.finished) {
      reported = sharing.finished;
      inTurn(async () => {
        $("shared").replaceChildren(...outcome(await request("shared")));
        $("shared").firstChild.scrollIntoView({block: "nearest"});
      });
    }
  },
};

$("share-form").onsubmit = (event) => {
  event.preventDefault();
  inTurn(async () => {
    await ask("share", {}, {output: $("output").value, keep_date: $("keep-date").checked});
    notify("");
    await refresh();
  });
};
