// Keeps the reader's files, and shows what the verifier says of them. Every change goes through
// update, which takes the old report away at once, so a verdict is always that of the files listed.

import { dropped, entry, merge, takeFrom } from "./files.js";
import { load, verify } from "./verifier.js";

const byId = (id) => document.getElementById(id);
const sampleCaution = "This is a sample. Its issuer and witnesses are made up, and pass only under the sample's " +
  "own trust file, which goes as soon as you give a file of yours.";

// The report is the only markup that is not in index.html. The verifier escapes all text in it.
const markup = window.trustedTypes?.createPolicy("report", { createHTML: (html) => html });

let held = []; // the entries in force
let sample = ""; // the name of the sample that is in force in their place, if any
let shown = {}; // the result on screen
let running; // aborts the job in hand
let refocus; // the name of the row whose menu had the focus before the list was made again

function setFiles(entries, sampleName = "") {
  held = entries;
  sample = sampleName;
  if (held.length === 0) byId("signer").value = "";
  update();
}

function add(entries) {
  if (entries.length > 0) setFiles(merge(sample ? [] : held, entries));
}

function remove(entries) {
  const gone = new Set(entries);
  byId("choose-files").focus({ preventScroll: true });
  setFiles(held.filter((kept) => !gone.has(kept)), sample);
}

async function update() {
  running?.abort();
  const { signal } = (running = new AbortController());
  show({}, held.length > 0 ? "Checking." : "Loading the verifier.", true);
  try {
    const verifier = await load(showProgress);
    const job = { files: held, signer: byId("signer").value };
    const result = held.length > 0 ? await verify(verifier, job, signal, showProgress) : {};
    const status = result.problem ? `Nothing was checked: ${result.problem}.` : result.headline ?? "Ready.";
    if (!signal.aborted) show(result, status);
  } catch (error) {
    if (!signal.aborted) show({ failed: true }, `${error.message}.`);
  }
}

function show(result, status, busy = false) {
  shown = result;
  byId("status").textContent = status;
  byId("status").dataset.verdict = result.verdict ?? "";
  byId("working").hidden = !busy;
  showProgress({ activity: "" });
  byId("retry").hidden = !result.failed;
  byId("clear").hidden = held.length === 0;
  byId("samples").hidden = held.length > 0 && !sample;
  byId("keep").hidden = !result.fragment;
  if (!busy) byId("signer-field").hidden = !result.hasCertificate && !byId("signer").value;
  byId("caution").textContent = sample ? sampleCaution : result.caution ?? "";
  byId("caution").hidden = !result.fragment || !byId("caution").textContent;
  showRows(result.rows ?? unsortedRows(), result.choices);
  byId("result").innerHTML = markup?.createHTML(result.fragment ?? "") ?? result.fragment ?? "";
  byId("result").ariaBusy = String(busy);
}

function showProgress({ activity, done, total }) {
  const bar = document.querySelector("progress");
  if (total >= done && total > 0) bar.value = done / total;
  else bar.removeAttribute("value");
  const counts = [done, total].filter(Boolean).map((n) => n.toLocaleString("en")).join(" of ");
  byId("activity").textContent = counts ? `${activity}: ${counts}` : activity;
}

// Stands for the files until the verifier has sorted them.
function unsortedRows() {
  if (held.length === 0) return [];
  return [{ name: held.length === 1 ? "1 file" : `${held.length} files`, role: "Not yet checked", files: [...held.keys()] }];
}

function showRows(rows, choices) {
  const list = document.createDocumentFragment();
  let toFocus;
  for (const row of rows) {
    const entries = row.files.map((index) => held[index]);
    const item = byId("row").content.firstElementChild.cloneNode(true);
    item.classList.toggle("caution", Boolean(row.caution));
    for (const part of ["role", "name", "note"]) item.querySelector(`.${part}`).textContent = row[part] ?? "";
    item.querySelector("button").ariaLabel = `Remove ${row.name}`;
    item.querySelector("button").onclick = () => remove(entries);
    const menu = item.querySelector("select");
    if (row.asks) fillMenu(menu, row, entries[0], choices);
    else menu.remove();
    if (row.asks && row.name === refocus) toFocus = menu;
    list.append(item);
  }
  byId("files").replaceChildren(list);
  if (document.activeElement === document.body) toFocus?.focus();
}

function fillMenu(menu, row, asked, choices) {
  menu.ariaLabel = `What ${row.name} is`;
  menu.append(...choices.map(({ label, value }) => new Option(label, value, false, !row.caution && value === asked.answer)));
  menu.onchange = () => {
    asked.answer = menu.value;
    refocus = row.name;
    update();
  };
}

async function trySample(name) {
  setFiles([]);
  const { signal } = running;
  const verifier = await load(showProgress).catch(() => null); // update shows the failure
  if (!verifier || signal.aborted) return;
  const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  setFiles(verifier.samples[name].map((f) => entry(f.name, new Blob([bytes(f.content)]))), name);
}

function save(text, type, extension) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.download = `${sample ? "sample-" : ""}verification-report.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000); // once the browser has surely read it
}

for (const [button, picker] of [["choose-files", "file-picker"], ["choose-folder", "folder-picker"]]) {
  byId(button).onclick = () => byId(picker).click();
  byId(picker).onchange = () => add(takeFrom(byId(picker)));
}
for (const button of document.querySelectorAll("[data-sample]")) {
  button.onclick = () => trySample(button.dataset.sample);
}
byId("clear").onclick = () => remove(held);
byId("retry").onclick = update;
byId("signer").oninput = update;
byId("save-html").onclick = () => save(shown.html, "text/html", "html");
byId("save-csv").onclick = () => save(shown.csv, "text/csv", "csv");
byId("print").onclick = () => print();

document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  running.abort();
  show({}, "Reading what was dropped.", true); // a large folder takes a while to list
  try {
    const entries = await dropped(event.dataTransfer);
    if (entries.length === 0) throw new Error("there is no file in it");
    add(entries);
  } catch (error) {
    running.abort();
    show({ failed: held.length > 0 }, `What was dropped was not added: ${error.message}.`);
  }
};

update();
