// The files of a query, each with its name. The service skips those in a folder that are no images.

export const chosen = (input) => [...input.files].map((file) => [file, file.webkitRelativePath || file.name]);

export async function dropped(transfer) {
  // The browser empties the list as soon as anything is awaited.
  const items = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = await Promise.all(items.map(([entry, file]) => (entry?.isDirectory ? below(entry) : [[file, file.name]])));
  return found.flat();
}

async function below(entry) {
  if (entry.isFile) return [[await new Promise((...outcomes) => entry.file(...outcomes)), entry.fullPath]];
  const reader = entry.createReader(), files = [];
  for (;;) {
    const entries = await new Promise((...outcomes) => reader.readEntries(...outcomes));
    if (!entries.length) return files;
    files.push(...(await Promise.all(entries.map(below))).flat());
  }
}
