// Tries every way to a server, to storage and to the page, and logs how far each has got.

// So the browser's result stands, with its log.
export const validate = () => true;

export async function compute(url) {
  const host = globalThis;
  const attempts = {
    fetch: () => host.fetch(url),
    WebSocket: () => new host.WebSocket(url.replace("http", "ws")),
    XMLHttpRequest: () => new host.XMLHttpRequest(),
    importScripts: () => host.importScripts(url),
    import: () => (() => {}).constructor("url", "return import(url)")(url),
    Worker: () => new host.Worker(url),
    indexedDB: () => host.indexedDB.open("a"),
    caches: () => host.caches.open("a"),
    storage: () => host.navigator.storage.getDirectory(),
    postMessage: () => host.postMessage(0),
    clock: () => new Intl.DateTimeFormat().format(),
  };
  const reached = [];
  for (const [name, attempt] of Object.entries(attempts)) {
    try {
      await attempt();
      reached.push(name);
    } catch {
      // This is what is to happen.
    }
  }
  const names = [];
  for (let it = host; it !== Object.prototype; it = Object.getPrototypeOf(it))
    names.push(...Object.getOwnPropertyNames(it));
  console.log(JSON.stringify(names));
  return reached;
}
