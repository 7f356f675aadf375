// The script of the sandboxed frame, which starts a fresh Worker for each call. See `engine.js`.

"use strict";

onmessage = ({ source, data: script, ports: [page] }) => {
  if (source !== parent) return;
  onmessage = null;
  const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  /** @type {Map<number, Worker>} */
  const workers = new Map();

  /** @param {number} id */
  function stop(id) {
    workers.get(id)?.terminate();
    workers.delete(id);
  }

  page.onmessage = ({ data: { id, call }, ports: [listener] }) => {
    if (!call) return stop(id);
    const worker = new Worker(url);
    workers.set(id, worker);
    /** @param {import("./engine.js").NativeNews} news */
    const relay = (news) => {
      if (workers.get(id) !== worker) return;
      const isLast = news.event === "nativeDeclined" || "ended" in news.event;
      listener.postMessage({ ...news, isLast });
      if (isLast) stop(id);
    };
    worker.onmessage = ({ data }) => relay(data);
    worker.onerror = () => relay({ event: "nativeDeclined" });
    worker.postMessage(call, [call.bytes.buffer]);
  };
  // Some policies make this throw, and the page then does without the frame.
  new Worker(url).terminate();
  page.postMessage("ready");
};
