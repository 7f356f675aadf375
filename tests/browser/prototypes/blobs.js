// Each task reads a blob of many chunks and writes another, which `merge` reads in turn.

const BYTES = 300_000;

export function divide() {
  const blob = taskgrove.writeBlob(Uint8Array.from({ length: BYTES }, (_, index) => index % 251));
  return [1, 2].map((skip) => taskgrove.leaf({ blob, skip }));
}

export function compute({ blob, skip }) {
  return taskgrove.writeBlob(taskgrove.readBlob(blob, skip, BYTES).reverse());
}

export function merge(blobs) {
  return blobs.map((blob) => ({
    blob,
    size: taskgrove.blobSize(blob),
    end: [...taskgrove.readBlob(blob).slice(-2)],
  }));
}
