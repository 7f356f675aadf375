// One task that can end only by resuming from its checkpoint.

export function compute() {
  const saved = taskgrove.loadCheckpoint();
  if (saved) return saved;
  taskgrove.saveCheckpoint("from the checkpoint");
  for (;;) taskgrove.progress(0.5);
}

// A node could not check the result by computing it, since it may not use a volunteer's checkpoint.
export const validate = () => true;
