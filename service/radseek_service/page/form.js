// The form's fields, as a search's options.

import { fill, find, make } from "./dom.js";
import { say } from "./words.js";

const fields = find("query").elements;
const within = (id) => [...find(id).querySelectorAll("[name]")];

function read(inputs) {
  const given = inputs.filter((input) => (input.type === "checkbox" ? input.checked : input.value));
  return Object.fromEntries(given.map((input) => [input.name, { checkbox: true, number: +input.value }[input.type] ?? input.value]));
}

function clear(inputs) {
  for (const input of inputs) Object.assign(input, input.type === "checkbox" ? { checked: false } : { value: "" });
}

export const filters = () => read(within("filters"));
export const viewing = () => read(within("viewing"));
export const otherPatients = () => fields.other_patients.checked;
export const clearFilters = () => clear(within("filters"));
export const clearViewing = () => clear(within("viewing"));

// Only what the index has is offered.
export function offer(values) {
  for (const name of ["modality", "body_part", "view", "sex"]) {
    const select = fields[name], before = select.value;
    const options = values[name].map((value) => make("option", { value }, name === "sex" ? say(value) : value));
    fill(select, make("option", { value: "" }, say("any")), options).value = values[name].includes(before) ? before : "";
    select.parentElement.hidden = !options.length;
  }
  for (const [names, range] of [[["date_from", "date_to"], values.dates], [["age_min", "age_max"], values.ages]]) {
    names.forEach((name, end) => {
      fields[name].parentElement.hidden = !range;
      fields[name].placeholder = fields[name].title = range?.[end] ?? "";
    });
  }
}
