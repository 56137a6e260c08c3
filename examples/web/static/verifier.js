// Loads the verifier, and runs it in a worker.

const attempts = 3;
const backoffMs = 400;
const stallMs = 20_000;

// Returns one of the page's own files. A download that stalls counts as failed.
async function download(name, onProgress) {
  const stalled = new AbortController();
  let timer;
  const restartTimer = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stalled.abort(new Error("the download stalled")), stallMs);
  };
  try {
    restartTimer();
    const response = await fetch(name, { signal: stalled.signal, cache: "no-cache" });
    if (!response.ok) throw new Error(`${name}: HTTP ${response.status}`);
    const total = Number(response.headers.get("Content-Length"));
    let done = 0;
    const counter = new TransformStream({
      transform(chunk, out) {
        restartTimer();
        done += chunk.length;
        onProgress?.(done, total);
        out.enqueue(chunk);
      },
    });
    return await new Response(response.body.pipeThrough(counter)).blob();
  } finally {
    clearTimeout(timer);
  }
}

async function loadOnce(onProgress) {
  const kilobytes = (bytes) => Math.round(bytes / 1000);
  const [packed, loader, worker, samples] = await Promise.all([
    download("proofkit.wasm.bin", (done, total) =>
      onProgress({ activity: "Loading the verifier, in kB", done: kilobytes(done), total: kilobytes(total) })),
    download("wasm_exec.js"),
    download("worker.js"),
    download("samples.json"),
  ]);
  const wasm = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  const module = await WebAssembly.compile(wasm);

  // A worker made from a blob is bound by the page's Content-Security-Policy. One
  // loaded by its address would have only the policy that the host sends, if any.
  const url = URL.createObjectURL(new Blob([loader, "\n", worker], { type: "text/javascript" }));
  const policy = window.trustedTypes?.createPolicy("worker", { createScriptURL: () => url });
  return { module, script: policy?.createScriptURL("") ?? url, samples: JSON.parse(await samples.text()) };
}

async function loadWithRetries(onProgress) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await loadOnce(onProgress);
    } catch (error) {
      if (attempt === attempts) throw new Error(`The verifier could not be loaded: ${error.message}`);
      await new Promise((resume) => setTimeout(resume, attempt * backoffMs));
    }
  }
}

let loading;

// Returns the verifier and the samples. A failure is not cached, so the next call tries again.
export function load(onProgress) {
  loading ??= loadWithRetries(onProgress).catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

// Each job has a worker of its own, so a long one can be cancelled and leaves no memory behind.
export function verify({ module, script }, job, signal, onProgress) {
  signal.throwIfAborted();
  const worker = new Worker(script);
  return new Promise((resolve, reject) => {
    const fail = (why) => reject(new Error(`The verifier could not run: ${why}`));
    signal.onabort = () => reject(signal.reason);
    worker.onerror = (event) => fail(event.message);
    worker.onmessage = ({ data }) => {
      if (data.progress) onProgress(data.progress);
      else if (data.result) resolve(JSON.parse(data.result));
      else fail(data.error);
    };
    worker.postMessage({ module, job });
  }).finally(() => worker.terminate());
}
