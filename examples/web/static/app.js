// Reads the form, runs the verifier in a worker, and shows the result.

import { html, visible } from "./dom.js";
import { report } from "./report.js";

const byId = (id) => document.getElementById(id);
const form = byId("form");
const pickers = [...form.querySelectorAll("input[type=file]")];

async function ownFile(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name}: HTTP ${response.status}`);
  return response.arrayBuffer();
}

// A worker made from a blob is bound by the page's Content-Security-Policy. One
// loaded by its address would have only the policy that the host sends, if any.
async function loadVerifier() {
  const [wasm, loader, worker] = await Promise.all(["proofkit.wasm", "wasm_exec.js", "worker.js"].map(ownFile));
  const url = URL.createObjectURL(new Blob([loader, "\n", worker], { type: "text/javascript" }));
  const policy = window.trustedTypes?.createPolicy("worker", { createScriptURL: () => url });
  return { module: await WebAssembly.compile(wasm), script: policy?.createScriptURL("") ?? url };
}

const verifier = loadVerifier();
let running; // aborts the job in hand

// Each job has a worker of its own, so a long one can be dropped and leaves no memory behind.
async function verify(job, signal) {
  const { module, script } = await verifier;
  signal.throwIfAborted();
  const worker = new Worker(script);
  return new Promise((resolve, reject) => {
    signal.onabort = () => reject(signal.reason);
    worker.onerror = (event) => reject(new Error(event.message));
    worker.onmessage = ({ data }) => {
      if (data.result) resolve(JSON.parse(data.result));
      else if (data.error) reject(new Error(data.error));
      else if (!signal.aborted) say(`Checking: ${data.progress} documents so far.`);
    };
    worker.postMessage({ module, job });
  }).finally(() => worker.terminate());
}

function say(text) {
  byId("status").replaceChildren(...visible(text));
}

// Lists what the reader gave, so that a printed report says what it rests on.
function given() {
  const row = (input, value, remark) => ({ label: input.labels[0].textContent, value, remark });
  const rows = pickers.flatMap((input) => [...input.files].map((file) => row(input, file.name, `${file.size.toLocaleString("en")} bytes`)));
  if (byId("signer").value.trim()) rows.push(row(byId("signer"), byId("signer").value.trim()));
  return [...rows, { label: "Checked", value: new Date().toUTCString().replace("GMT", "UTC"), remark: "By this device's clock, offline." }];
}

function show(result) {
  byId("result").replaceChildren(...(result ? report(result, given()) : []));
  byId("print").hidden = !result?.documents;
  for (const kind of ["proof", "certificate"]) {
    byId(`limits-${kind}`).hidden = result?.documents?.every((d) => d.kind !== kind) ?? false;
  }
}

async function update() {
  running?.abort();
  const { signal } = (running = new AbortController());
  const job = { signer: byId("signer").value };
  for (const input of pickers) {
    job[input.id] = [...input.files];
    input.nextElementSibling.hidden = input.files.length === 0;
  }
  show(null); // an old verdict must not stand beside new files
  byId("result").ariaBusy = "true";
  let result;
  try {
    if (job.documents.length > 0) {
      say("Checking.");
      result = await verify(job, signal);
    } else {
      await verifier;
    }
  } catch (error) {
    result = { problem: `The verifier could not run: ${error.message}.` };
  }
  if (signal.aborted) return;
  show(result);
  byId("result").ariaBusy = "false";
  say(result ? `Result: ${(result.summary ?? result.documents?.[0])?.headline ?? "Nothing was checked"}.` : "Ready.");
}

for (const input of pickers) {
  const remove = html("button", { type: "button", "aria-label": `Remove: ${input.labels[0].textContent}` }, "Remove");
  remove.onclick = () => {
    input.value = "";
    input.focus();
    update();
  };
  input.after(remove);
}

form.oninput = update;
form.onsubmit = (event) => event.preventDefault();
form.onreset = () => setTimeout(update); // the form is emptied after this event
byId("print").onclick = () => print();

// A file dropped on a slot goes there. Dropped anywhere else, it is the document.
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  const { files } = event.dataTransfer;
  if (files.length === 0) return;
  event.preventDefault();
  const input = event.target.closest?.(".slot")?.querySelector("input[type=file]") ?? byId("documents");
  if (files.length > 1 && !input.multiple) {
    say(`“${input.labels[0].textContent}” takes one file, so none was added.`);
    return;
  }
  input.files = files;
  update();
};

update();
