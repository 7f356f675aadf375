// One task that can end only by resuming from its checkpoint.

export function compute() {
  const saved = taskgrove.loadCheckpoint();
  if (saved) return saved;
  taskgrove.saveCheckpoint("from the checkpoint");
  for (;;) taskgrove.progress(0.5);
}
