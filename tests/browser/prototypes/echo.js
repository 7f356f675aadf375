// One task that gives its input back.

export const compute = (input) => input;
