// A study as a card, and at a larger size beside the query.

import { json, request } from "./api.js";
import { button, fill, find, make, notice } from "./dom.js";
import { say } from "./words.js";

const NO_MATCH = ["denies", "asks", "other side", "contradicts"];
export const isMatch = (hit) => !NO_MATCH.includes(hit.match.verdict);
export const nameOf = (study) => (study.accession ? say("accession", study.accession) : say("study", study.study_id));

// An <img> cannot send the key.
export function picture(image) {
  const element = make("img", { alt: "", onload: () => URL.revokeObjectURL(element.src) });
  request(`.${image.thumbnail_url}`)
    .then(async (response) => Object.assign(element, { src: URL.createObjectURL(await response.blob()), alt: say("picture") }))
    .catch(() => (element.alt = say("noPicture")));
  return element;
}

// `page` has the viewer's URL template, the query's pictures, and what "more like this" does.
export function card(study, page) {
  const pictures = make("button", { type: "button", className: "pictures", onclick: () => open(study, page) }, study.images.slice(0, 2).map(picture));
  Object.assign(pictures, { ariaLabel: say("openImages", study.images.length), tabIndex: -1 });
  const actions = [button(study.images.length > 2 ? say("openImages", study.images.length) : say("open"), () => open(study, page)), links(study, page)];
  return make("li", { className: "hit" }, study.images.length && pictures,
    make("div", {}, facts(study), report(study, false), make("div", { className: "row actions" }, actions)));
}

function facts(study) {
  const verdict = study.match?.verdict;
  const badge = study.match && make("span", { className: `badge ${isMatch(study) ? verdict : "no-match"}` }, say(verdict ?? "byImage"));
  const texts = [study.date, [...study.modalities, ...study.body_parts].join(" "), study.sex && say(study.sex),
    study.age !== null && say("years", study.age), study.stands_for > 1 && say("sameReport", study.stands_for - 1)];
  return make("div", { className: "row facts" }, study.rank && make("b", {}, `${study.rank}.`), badge,
    texts.filter(Boolean).map((text) => make("span", {}, text)),
    make("span", {}, nameOf(study), " ", button(say("copy"), (event) => copy(study.accession ?? study.study_id, event.target))));
}

function report(study, whole) {
  if (!study.report) return make("p", { className: "quiet" }, say("noReport"));
  const { sentence, start } = study.match ?? {};
  // The service counts characters, and a string counts UTF-16 units.
  const all = marked(study.report, sentence, sentence && [...study.report].slice(0, start).join("").length);
  if (!study.impression) return all;
  const impression = marked(study.impression, sentence, sentence ? study.impression.indexOf(sentence) : -1);
  impression.classList.add("impression");
  impression.prepend(make("b", {}, say("impression")));
  const apart = sentence && !whole && !study.impression.includes(sentence) &&
    make("p", { className: "report" }, make("span", { className: "quiet" }, say("elsewhere")), make("mark", {}, sentence));
  return [impression, apart, make("details", { open: whole }, make("summary", {}, say("wholeReport")), all)];
}

function marked(text, sentence, at) {
  const parts = sentence && at >= 0 ? [text.slice(0, at), make("mark", {}, sentence), text.slice(at + sentence.length)] : [text];
  return make("p", { className: "report" }, parts);
}

function links(study, page) {
  const href = viewerUrl(study, page.viewer);
  return [
    button(say("moreLikeThis"), () => (find("study").close(), page.like(study))),
    button(say("samePatient"), () => samePatient(study, page)),
    href && make("a", { className: "button", href, target: "_blank", rel: "noopener noreferrer" }, say("viewer")),
  ];
}

function viewerUrl(study, template) {
  const field = /\{(accession|study_uid|study_id)\}/g;
  if (!template || [...template.matchAll(field)].some(([, name]) => !study[name])) return null;
  return template.replace(field, (_, name) => encodeURIComponent(study[name]));
}

function show(title, ...content) {
  find("study-title").textContent = title;
  fill(find("study-body"), ...content);
  if (!find("study").open) find("study").showModal();
  find("study").querySelector("button").focus();
}

function open(study, page) {
  const side = (title, pictures) => pictures.length && make("section", {}, make("h3", {}, say(title)), make("div", { className: "grid" }, pictures));
  const compared = make("div", { className: "compared" }, side("query", page.pictures()), side("hit", study.images.map(picture)));
  show(nameOf(study), compared, facts(study), report(study, true), make("div", { className: "row actions" }, links(study, page)));
}

async function samePatient(study, page) {
  const title = `${say("samePatient")}: ${nameOf(study)}`;
  try {
    const others = await json(`v1/same-patient?${new URLSearchParams({ study: study.study_id })}`);
    show(title, others.length ? make("ol", {}, others.map((other) => card(other, page))) : notice(say("noOtherStudies")));
  } catch (error) {
    show(title, notice(error.message, "error"));
  }
}

// navigator.clipboard needs HTTPS, which many a hospital's own server lacks.
function copy(text, source) {
  const field = make("textarea", { value: text });
  source.after(field);
  field.select();
  if (document.execCommand("copy")) source.textContent = say("copied");
  field.remove();
  source.focus();
  setTimeout(() => (source.textContent = say("copy")), 1500);
}
