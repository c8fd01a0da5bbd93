// Everything reaches the page through `make`, as text or as nodes, and never as markup.

export const find = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter(Boolean));
  return element;
}

export const button = (label, onclick) => make("button", { type: "button", onclick }, label);
export const notice = (text, kind = "") => make("p", { className: `notice ${kind}` }, text);
