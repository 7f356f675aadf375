export const divide = (input) => (input === 0 ? null : [0, 0, 0, 0]);

export const compute = () => Math.random();
