// The index's counts, and its rebuilds.

import { json } from "./api.js";
import { fill, find, make, notice } from "./dom.js";
import { language, say } from "./words.js";

const POST = { method: "POST" };
let job = null, timer = null;

// `refresh` reads the index's counts anew, and gives them.
export function setUpAdmin(refresh) {
  const attempt = (action) => async () => {
    clearTimeout(timer);
    try {
      const said = await action();
      if (job?.state !== "running") showCounts(await refresh());
      showJob(said);
    } catch (error) {
      showJob(notice(error.message, "error"));
    }
    if (job?.state === "running" && find("admin").open) timer = setTimeout(follow, 700);
  };
  const follow = attempt(async () => void (job = await json(`v1/admin/jobs/${job.id}`)));

  find("open-admin").onclick = attempt(async () => {
    job = null;
    find("admin").showModal();
    showCounts(await refresh());
    job = (await json("v1/admin/jobs"))[0];
  });
  find("rebuild").onclick = attempt(async () => void (job = await json("v1/admin/rebuild", POST)));
  find("cancel").onclick = attempt(async () => void (job = await json(`v1/admin/jobs/${job.id}/cancel`, POST)));
  find("rollback").onclick = attempt(async () => {
    if (confirm(say("reallyRollBack"))) return (await json("v1/admin/rollback", POST)) && notice(say("rolledBack"));
  });
}

function showCounts(index) {
  const list = (rows) => make("dl", {}, rows.map(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
  const number = (value) => value.toLocaleString(language());
  const counts = ["studies", "images", "reports"].map((name) => [say(name), number(index[name])]);
  const reasons = (name) => {
    const rows = Object.entries(index[name]).map(([reason, count]) => [number(count), reason]);
    return [make("h3", {}, say(name)), rows.length ? list(rows) : make("p", {}, say("nothing"))];
  };
  const built = [[say("built"), new Date(index.created).toLocaleString(language())], [say("generation"), index.generation]];
  fill(find("counts"), list([...counts, ...built]), reasons("skipped"), reasons("unpaired"));
}

function showJob(said) {
  const running = job?.state === "running", progress = running && job.progress;
  find("cancel").hidden = !running;
  find("rebuild").disabled = find("rollback").disabled = running;
  fill(find("job"), said ?? (job && notice([say(job.state), job.error].join(" "), job.error ? "error" : "")),
    running && make("progress", progress ? { max: progress.total, value: progress.done } : {}),
    progress && make("p", { className: "quiet" }, `${progress.stage}: ${progress.done} / ${progress.total}`));
}
