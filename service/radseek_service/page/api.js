// Requests to the service, with the key that the user gives when it is first wanted.

import { find } from "./dom.js";
import { say } from "./words.js";

let asking = null;

export const hasKey = () => Boolean(sessionStorage.getItem("searchKey") ?? sessionStorage.getItem("adminKey"));

export async function request(path, options = {}) {
  const kind = path.startsWith("v1/admin/") ? "adminKey" : "searchKey";
  for (let asked = false; ; asked = true) {
    const key = sessionStorage.getItem(kind) ?? sessionStorage.getItem("searchKey");
    const response = await send(path, options, key);
    if (response.ok) return response;
    if (response.status !== 401) throw new Error(await detail(response));
    sessionStorage.removeItem(kind);
    await (asking ??= askForKey(kind, asked).finally(() => (asking = null)));
  }
}

export const json = async (path, options) => (await request(path, options)).json();

async function send(path, options, key) {
  // A header takes bytes, and the service reads them as UTF-8.
  const bearer = key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
  try {
    return await fetch(path, { ...options, headers: { ...options.headers, ...bearer } });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(say("unreachable"));
  }
}

async function detail(response) {
  const ours = response.headers.get("Content-Type") === "application/problem+json";
  return ours ? (await response.json()).detail : `${say("unreachable")} (${response.status})`;
}

function askForKey(kind, wrong) {
  const dialog = find("ask-key"), field = find("key");
  find("key-title").textContent = say(kind);
  find("key-problem").hidden = !wrong;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => {
      const key = field.value.trim();
      field.value = "";
      if (!dialog.returnValue) return reject(new Error(say("needsKey")));
      sessionStorage.setItem(kind, key);
      find("forget").hidden = false;
      resolve();
    };
  });
}
