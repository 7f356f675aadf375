// The client's types. The OpenAPI document explains each key that the API answers with.

/** A cluster, by the URL of one or more of its nodes. It learns of the others by itself. */
export class Cluster {
  constructor(url: string | string[], token: string);
  /** The master, the peers and your running jobs. */
  status(): Promise<Status>;
  /** A value that misses its tolerance throws `NotConverged`. With `over`, give no bounds. */
  integrate(
    formula: string,
    from?: Bound,
    to?: Bound,
    options?: IntegralOptions & Watching,
  ): Promise<Integral>;
  /** Runs a prototype by name, and gives its result. */
  run(prototype: string, input?: unknown, options?: JobOptions & Watching): Promise<any>;
  /** Gives the job's id, as soon as the cluster has stored it. */
  submit(prototype: string, input?: unknown, options?: JobOptions): Promise<string>;
  /** Runs a job for each input, and gives the results in order. The first failure ends it. */
  map(prototype: string, inputs: Iterable<unknown>, options?: MapOptions): Promise<any[]>;
  /** Runs an uploaded WASI program once for each row. In `args`, `{name}` stands for a row's value. */
  sweep(
    module: string,
    args: string[],
    each: Row["input"][],
    options?: SweepOptions & Watching,
  ): Promise<{ job: string; rows: Row[] }>;
  /** A tar file of what a sweep's row has left, or an empty `Blob`. */
  rowFiles(id: string, row: number): Promise<Blob>;
  prototypes(): Promise<Prototype[]>;
  /** Has the cluster keep the text of a script, or the bytes of a module. */
  register(name: string, code: string | BufferSource | Blob): Promise<Prototype>;
  /** Your jobs, the newest first. */
  jobs(): Promise<Job[]>;
  job(id: string): Promise<JobInFull>;
  /** Waits for a job, and gives its result. The signal ends the wait and leaves the job running. */
  result(id: string, options?: Watching): Promise<any>;
  log(id: string): Promise<Call[]>;
  cancel(id: string): Promise<JobInFull>;
  /** Forgets a job that has ended. */
  delete(id: string): Promise<void>;
  /** Stores a blob, and gives its name. A task can read it if its input has that. */
  upload(data: string | BufferSource | Blob): Promise<string>;
  download(name: string): Promise<Blob>;
}

/** A number, or a constant formula such as "pi/2". */
export type Bound = number | string;

export interface JobOptions {
  replicas?: number | "auto";
  /** Seconds that each call may take. */
  timeout?: number;
  /** MiB that each call may use. */
  memory?: number;
  /** With another seed, the job draws other random numbers. */
  seed?: number;
  nodes_only?: boolean;
  /** Whether strangers may see and compute it. With `check` or `replicas`, they are believed. */
  open?: boolean;
  /** The least percentage of volunteers' results that nodes compute again. */
  check?: number;
  /** Whether browsers may run a script on their own engines. */
  native_engine?: boolean;
  scheduling?: Scheduling;
}

export interface SweepOptions extends Omit<JobOptions, "seed" | "native_engine"> {
  env?: Record<string, string>;
  /** For each relative path in a run's folder, the name of an uploaded blob. */
  data?: Record<string, string>;
  /** Patterns of the files to keep. By default all that are new or changed are. */
  collect?: string[];
}

export interface Row {
  /** Its number, from 1. */
  row: number;
  /** Its values, as the text that the program was given. */
  input: Record<string, string>;
  exit: number;
  stdout: string;
  stderr: string;
}

/** The flags of these names, as `taskgrove run` takes them. Times are in seconds. */
export interface Scheduling {
  policy?: string;
  order?: "fair" | "oldest";
  batch?: string;
  budget?: number;
  deadline?: number;
  start_by?: number;
  priority?: number;
  estimate?: number;
}

/** The options of `taskgrove integrate`. */
export interface IntegralOptions extends Omit<JobOptions, "timeout" | "memory" | "seed" | "native_engine"> {
  over?: Record<string, [Bound, Bound]>;
  breaks?: Bound[];
  let?: Record<string, Bound>;
  principal_value?: boolean;
  tol?: number;
  abs_tol?: number;
  max_evaluations?: number;
  depth?: number;
  tasks?: number;
  rule?: "adaptive" | "midpoint" | "simpson" | "gauss" | "sobol" | "monte-carlo";
  seed?: number;
}

export interface Watching {
  /** Called about five times a second. */
  onProgress?(job: Job): void;
  /** Cancels the job. */
  signal?: AbortSignal;
}

export interface MapOptions extends JobOptions {
  /** Whether jobs that succeed stay on the cluster. */
  keep?: boolean;
  onProgress?(done: number, total: number): void;
  signal?: AbortSignal;
}

export interface Integral {
  job: string;
  value: number | null;
  /** The imaginary part, if the formula is complex. `value` is then the real part. */
  imaginary?: number;
  bits: string | null;
  error: number | null;
  converged: boolean | null;
  reason: string | null;
  unconfirmed: number;
}

export interface Job {
  id: string;
  title: string;
  owner: string | null;
  user: string | null;
  priority: number;
  avoided: { node: string; reason: string }[];
  submitted: string;
  state: "running" | "done" | "failed" | "cancelled";
  progress: number | null;
  waiting: string | null;
  tasks: number;
  /** The tasks that rest on strangers' word alone. */
  unconfirmed: number;
  failed_rows: number;
  seconds: number | null;
  seconds_left: number | null;
  peers: { name: string; kind: "node" | "volunteer"; tasks: number }[];
  discredited: string[];
  cost: number;
  over_budget: boolean;
}

export interface JobInFull extends Job {
  input: unknown;
  failure: Failure | null;
  is_sweep: boolean;
  runs_programs: boolean;
  has_plot: boolean;
  has_large_result: boolean;
}

export interface Call {
  task: string;
  function: string;
  peer: string;
  log: string;
}

export interface Failure extends Call {
  message: string;
  input: unknown;
  count: number;
}

export interface Prototype {
  name: string;
  hash: string;
  kind: "javascript" | "wasm";
  version: "built in" | "latest" | "older";
  owner: string | null;
}

export interface Peer {
  name: string;
  id: string;
  kind: "node" | "volunteer";
  online: boolean;
  /** False for a stranger. */
  admitted: boolean;
  role: "master" | "standby" | "worker" | "volunteer" | "offline";
  address: string | null;
  threads: number;
  /** What is set aside for the tasks that it is running. */
  in_use: { cores: number; memory_bytes: number; gpus: number };
  configuration: { kind: string; cores: number; system: string; memory_bytes: number; gpus: number } | null;
  trust: number;
  points: number;
  excluded: string | null;
  tasks: number;
  tasks_per_second: number | null;
  other_load_percent: number | null;
  disk_fault: string | null;
  paused: boolean;
  price: number | null;
  contributed_seconds: number;
  earned: number;
}

export interface Token {
  name: string;
  role: "submit" | "register" | "admin" | "programs";
  max_jobs: number;
  created: string;
}

export interface Status {
  master: string;
  term: number;
  tasks_done: number;
  peers: Peer[];
  absent: { address: string; reason: string }[];
  jobs: Job[];
  urls: string[];
  you: Token;
}

export class TaskgroveError extends Error {}
/** No node answers. */
export class Unreachable extends TaskgroveError {}
/** The cluster refused a request. */
export class ApiError extends TaskgroveError {
  status: number;
}
export class JobFailed extends TaskgroveError {
  job: string;
  failure: Failure;
  /** What the failed call printed. */
  log: string;
}
export class RowsFailed extends TaskgroveError {
  job: string;
  /** All the rows, with those that succeeded. */
  rows: Row[];
}
export class JobCancelled extends TaskgroveError {}
export class NotConverged extends TaskgroveError {
  /** The best value found. */
  integral: Integral;
}
