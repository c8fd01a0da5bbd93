// The query, and its results.

import { setUpAdmin } from "./admin.js";
import { hasKey, json } from "./api.js";
import { card, isMatch, nameOf, picture } from "./cards.js";
import { fill, find, make, notice } from "./dom.js";
import { chosen, dropped } from "./files.js";
import * as form from "./form.js";
import { say, switchLanguage, translate } from "./words.js";

const PAGE = 10;
let subject = {}; // beside any text: { files }, { pacs } or { study }
let asked = null, answer = null, hits = [], exhausted = false, under = null, index = null;
const page = { viewer: null, pictures: queryPictures, like: (study) => ask({ study }, "") };

async function refresh() {
  index = await json("v1/index");
  const settings = await json("v1/page");
  [page.viewer, find("from-pacs").hidden] = [settings.viewer_url, !settings.pacs];
  if (!index.images) find("among").value = "text";
  showIndex();
  return index;
}

function showIndex() {
  find("archive").textContent = say("archive", index.studies);
  form.offer(index.filters);
}

// Each subject has an entry in the browser's history, which holds only its number.
const visited = [[subject, ""]];
function ask(next, text) {
  visited[history.state ?? 0] = [subject, find("text").value];
  history.pushState(visited.push([next, text]) - 1, "");
  enter(next, text);
}

function enter(next, text) {
  [subject, find("text").value, answer] = [next, text, null];
  form.clearViewing();
  scrollTo(0, 0);
  search();
}

const hasSubject = () => Boolean(subject.files || subject.pacs || subject.study);

function readQuery() {
  const text = find("text").value.trim(), among = find("among").value;
  const options = { ...form.filters(), ...(among === "pixels" && { pixels_only: true }) };
  if (hasSubject()) options.other_patients = form.otherPatients();
  if (subject.files || subject.pacs) Object.assign(options, form.viewing(), { show_query: true });
  return text || hasSubject() ? { ...subject, text, options, side: among === "text" ? "text" : "image" } : null;
}

function send({ files, pacs, study, text, options, side }, offset, signal) {
  options = { ...options, k: PAGE, offset };
  if (files) {
    const body = new FormData();
    for (const [file, name] of files) body.append("file", file, name);
    if (text) body.append("text", text);
    return json(`v1/search/image-to-${side}?${new URLSearchParams(options)}`, { method: "POST", body, signal });
  }
  const body = JSON.stringify({ ...options, ...(text && { text }), ...(study && { study_id: study.study_id }), ...(pacs && { study: pacs }) });
  const headers = { "Content-Type": "application/json" };
  return json(`v1/search/${study ? "study" : pacs ? "pacs" : "text"}-to-${side}`, { method: "POST", body, headers, signal });
}

async function search(more = false) {
  under?.abort();
  const mine = (under = new AbortController());
  if (!more) asked = readQuery();
  if (!asked) return show((answer = null));
  showQuery();
  find("more").hidden = true;
  fill(find("notices"), notice(say("searching")));
  document.querySelector("main").ariaBusy = true;
  try {
    if (!index) await refresh();
    const next = await send(asked, more ? hits.length : 0, mine.signal);
    if (more && next.generation !== answer.generation) return search();
    [answer, hits, exhausted] = [next, [...(more ? hits : []), ...next.results], next.results.length < PAGE];
    show(more ? next.results : null);
  } catch (error) {
    if (mine.signal.aborted) return;
    answer = null; // the hits of an earlier query must not stand under this one
    show();
    fill(find("notices"), notice(error.message, "error"));
  }
}

function queryPictures() {
  if (subject.study) return subject.study.images.map(picture);
  return (answer?.pictures ?? []).filter((each) => each.data_url).map((each) => {
    const caption = [each.images > 1 && say("imageOf", each.image, each.images), each.frames > 1 && say("frameOf", each.frame, each.frames)];
    return make("figure", {}, make("img", { src: each.data_url, alt: say("yourImage") }), make("figcaption", {}, caption.filter(Boolean).join(", ")));
  });
}

function showQuery() {
  const { files, pacs, study } = subject, count = Object.keys(form.filters()).length;
  find("asked").hidden = !hasSubject();
  find("drop").hidden = !find("asked").hidden;
  find("text").placeholder = say(hasSubject() ? "besideAnImage" : "example");
  find("viewing").hidden = !files && !pacs;
  find("asked-title").textContent = study ? say("likeStudy", nameOf(study)) : pacs ? say("inPacs", pacs) : answer ? say("yourImage") : say("yourFiles", files?.length ?? 0);
  fill(find("asked-pictures"), queryPictures());
  Object.assign(find("filter-count"), { textContent: count, hidden: !count });
}

function notices() {
  if (!answer) return notice(say("empty"));
  if (!hits.some(isMatch)) return notice(say("none"));
  const verdicts = hits.map((hit) => hit.match.verdict);
  return [
    answer.out_of_archive && notice(say("outOfArchive"), "warning"),
    answer.patient_left_out === false && notice(say("patientUnknown"), "warning"),
    answer.judged && !verdicts.includes("affirms") && verdicts.some(Boolean) && notice(say("noneAffirms"), "warning"),
    notice(say(answer.patient_left_out ? "ofOthers" : "ofTheArchive")),
  ];
}

// With `added`, the cards that are there stay as they are.
function show(added) {
  if (!answer) hits = [];
  const lists = [find("hits"), find("others").querySelector("ol")], refused = hits.filter((hit) => !isMatch(hit)).length;
  if (!added) lists.forEach((list) => fill(list));
  const cards = (added ?? hits).map((hit) => lists[+!isMatch(hit)].appendChild(card(hit, page)));
  if (added) cards[0]?.querySelector(".actions button").focus();
  find("others").hidden = !refused;
  find("others").querySelector("summary").textContent = say("others", refused);
  find("more").hidden = !answer || exhausted || refused > 0;
  document.querySelector("main").ariaBusy = false;
  fill(find("notices"), notices());
  showQuery();
}

const complain = (error) => fill(find("notices"), notice(error.message, "error"));
// Words that were typed for this image go with it; those of the last search do not.
const choose = (next) => ask(next, find("text").value.trim() === asked?.text ? "" : find("text").value);
const upload = (files) => choose({ files });
const submit = () => find("query").requestSubmit();

find("query").onsubmit = (event) => {
  event.preventDefault();
  const pacs = find("pacs").value.trim();
  find("pacs").value = "";
  pacs ? choose({ pacs }) : search();
};
find("text").onkeydown = (event) => {
  // While Chinese is being composed, Enter chooses a character.
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229) event.preventDefault(), submit();
};
find("filters").onchange = find("query").elements.other_patients.onchange = submit;
find("clear").onclick = () => (form.clearFilters(), submit());
find("remove").onclick = () => ask({}, find("text").value);
find("more").onclick = () => search(true);
for (const name of ["files", "folder"]) {
  find(`choose-${name}`).onclick = () => find(name).click();
  find(name).onchange = ({ target }) => (upload(chosen(target)), (target.value = ""));
}
find("language").onclick = () => (switchLanguage(), index && showIndex(), show());
find("forget").onclick = () => (sessionStorage.clear(), location.reload());

const hasFiles = (event) => event.dataTransfer.types.includes("Files");
document.ondragover = (event) => void (hasFiles(event) && (event.preventDefault(), document.body.classList.add("dragging")));
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  dropped(event.dataTransfer).then(upload, () => complain(new Error(say("unreadable"))));
};
document.onkeydown = (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea")) event.preventDefault(), find("text").focus();
};
window.onpopstate = ({ state }) => enter(...(visited[state ?? 0] ?? visited[0]));

history.replaceState(0, "");
find("forget").hidden = !hasKey();
const wide = matchMedia("(min-width: 821px)");
(wide.onchange = () => (find("filters").open = wide.matches))();
translate();
show();
setUpAdmin(refresh);
refresh().catch(complain);
