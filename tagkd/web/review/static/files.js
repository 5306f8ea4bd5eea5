// The two views that list files: those that were not judged, and what became of a share.

import {ask, change, refresh, state} from "./state.js";
import {$, counted, element, inTurn, notify, number, once} from "../shared/shared.js";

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
      const {groups} = await ask("unjudged");
      $("unjudged").replaceChildren(...(groups.length ? byCause(groups) : ["There are none."]));
    });
  },
};

function outcome({error, output, copied, already_there, left_out, listing}) {
  if (error) return [element("div", {className: "alarm", role: "alert"}, `The copying stopped: ${error}`)];
  const before = already_there ? `, beside ${number(already_there)} already there` : "";
  const parts = [element("p", {}, element("strong", {}, `Copied ${counted(copied, "photo")} to ${output}${before}.`))];
  if (left_out.length) parts.push(element("p", {}, `These were left out. The list is also in ${listing}`));
  return [...parts, ...byCause(left_out)];
}

let staleListed = null;

function renderStale() {
  $("stale").hidden = !state.stale;
  const current = `${state.stale} ${state.revision} ${state.sharing.finished}`;
  if (!state.stale || staleListed === current) return;
  staleListed = current;
  inTurn(async () => {
    const {groups, removable} = await ask("stale");
    $("stale-files").replaceChildren(...byCause(groups));
    $("remove-stale").hidden = !removable;
    $("remove-stale").textContent = `Remove ${removable === 1 ? "the copy" : `the ${number(removable)} copies`} that tagkd made`;
    $("stale-others").hidden = removable >= state.stale;
  });
}

let reported = 0;

export const share = {
  render() {
    const {counts, scan, learning, sharing} = state;
    const waiting = counts.review ? ` That leaves out ${number(counts.review)} on which you have yet to decide.` : "";
    const covered = counts.covered ? `, and ${number(counts.covered)} under the boxes that you confirmed` : "";
    const ready = `It copies the ${counted(counts.public, "photo")} that you or the scan called fine${covered}.${waiting}`;
    $("to-share").textContent = scan.running ? "Wait for the scan to end." : ready;
    $("share").disabled = scan.running || learning || sharing.running;
    $("output").defaultValue = sharing.output;
    renderStale();
    if (sharing.running) {
      $("shared").replaceChildren(element("p", {}, "Copying…"));
    } else if (reported !== sharing.finished) {
      reported = sharing.finished;
      inTurn(async () => {
        $("shared").replaceChildren(...outcome(await ask("shared")));
        (state.stale ? $("stale") : $("shared").firstChild).scrollIntoView({block: "nearest"});
      });
    }
  },
};

$("remove-stale").onclick = once(() => inTurn(() => change("remove_stale", {})));
$("share-form").onsubmit = (event) => {
  event.preventDefault();
  inTurn(async () => {
    await ask("share", {}, {output: $("output").value, keep_date: $("keep-date").checked, keep_names: $("keep-names").checked});
    notify("");
    await refresh();
  });
};
