// Runs one job. verifier.js joins this to wasm_exec.js, which defines Go.

// Returns bytes of a file, or null if it has changed or gone.
self.readPiece = (file, offset, length) => {
  try {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(file.slice(offset, offset + length)));
  } catch {
    return null;
  }
};

self.onmessage = async ({ data: { module, job } }) => {
  self.job = job;
  try {
    const go = new Go();
    await go.run(await WebAssembly.instantiate(module, go.importObject));
    postMessage({ error: "it ended without a result" }); // unheard if there was one
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
