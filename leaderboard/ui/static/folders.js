// Gradio cannot upload a dropped folder, and strips the paths from a chosen one's files, which tell the models apart.
// So a folder is uploaded as one tar file of its name. That only refers to the files, and copies nothing.
const BLOCK = 512;
const utf8 = (text) => new TextEncoder().encode(text);

const tarEntry = (type, name, content) => {
  const header = new Uint8Array(BLOCK);
  const write = (at, text) => header.set(utf8(text), at);
  write(0, name);
  write(124, content.size.toString(8).padStart(11, "0"));
  write(148, " ".repeat(8)); // the checksum counts itself as spaces
  write(156, type);
  write(257, "ustar  ");
  write(148, `${header.reduce((sum, byte) => sum + byte, 0).toString(8).padStart(6, "0")}\0`);
  return [header, content, new Uint8Array((BLOCK - (content.size % BLOCK)) % BLOCK)];
};

// `files` are pairs of a path inside the folder and its file. Hidden folders are left out, as on the command line.
const packed = (name, files) => {
  const shown = files.filter(([path]) => !/(^|\/)\.[^/]*\//.test(path)).sort(([a], [b]) => (a < b ? -1 : 1));
  // An entry of type L holds the next one's path, of any length.
  const entries = shown.flatMap(([path, file]) => [
    ...tarEntry("L", "././@LongLink", new Blob([path, "\0"])),
    ...tarEntry("0", "file", file),
  ]);
  return new File([...tarEntry("5", "./", new Blob()), ...entries, new Uint8Array(2 * BLOCK)], name);
};

const fileOf = (entry) => new Promise((resolve, reject) => entry.file(resolve, reject));

const filesIn = async (folder, prefix = "") => {
  const reader = folder.createReader();
  const files = [];
  for (;;) {
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return files;
    for (const entry of some) {
      if (entry.isDirectory) files.push(...(await filesIn(entry, `${prefix}${entry.name}/`)));
      else files.push([prefix + entry.name, await fileOf(entry)]);
    }
  }
};

const uploadFiles = (files) => {
  const input = document.querySelector("#drop input[type=file]");
  const transfer = new DataTransfer();
  files.forEach((file) => transfer.items.add(file));
  input.files = transfer.files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
};

document.addEventListener("drop", async (event) => {
  if (!event.target.closest("#drop:has(input[type=file])")) return;
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return;
  event.preventDefault();
  event.stopPropagation();
  event.target.dispatchEvent(new DragEvent("dragleave", { bubbles: true }));
  const read = async (entry) => (entry.isDirectory ? packed(entry.name, await filesIn(entry)) : fileOf(entry));
  uploadFiles(await Promise.all(entries.map(read)));
}, true);

const folderChooser = Object.assign(document.createElement("input"), { type: "file", webkitdirectory: true });
folderChooser.addEventListener("change", () => {
  const files = [...folderChooser.files];
  folderChooser.value = ""; // so that the same folder can be chosen again
  if (!files.length) return;
  const [name] = files[0].webkitRelativePath.split("/");
  uploadFiles([packed(name, files.map((file) => [file.webkitRelativePath.slice(name.length + 1), file]))]);
});
document.addEventListener("click", ({ target }) => {
  if (target.closest("#choose-folder") && document.querySelector("#drop input[type=file]")) folderChooser.click();
});
