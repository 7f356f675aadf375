// What `volunteer.js` offers to the join page and to the embedded widget.

/** Where a node takes volunteers. */
export interface Gateway {
  /** `IP:PORT`, with an IPv6 address in brackets. */
  addresses: string[];
  /** The SHA-256 hash of its certificate, in hexadecimal digits. */
  fingerprint: string;
  password: string;
  /** The URLs of its join page, each ending in `/`. It takes a WebSocket below any of them. */
  pages: string[];
  /** The public key that it proves on a WebSocket. */
  key: string;
}

export interface Options {
  /** From the link. */
  token: string;
  /** The host name that the work is credited to, if this is a widget. */
  site?: string;
  /** The URL of the join page's folder, if this is no widget. */
  page?: string;
  /** Tried in this order. More are learnt on joining. */
  gateways: Gateway[];
  /** Called whenever the view changes, at most ten times a second. */
  onChange(view: View): void;
}

export type State =
  | "connecting"
  /** Joined, with no task just now. */
  | "idle"
  /** Joined and not admitted, with no task just now. `detail` gives its id. */
  | "stranger"
  | "working"
  | "paused"
  /** Joined, but barred or not qualified. `detail` says which. */
  | "excluded"
  /** No node answers. It keeps trying. */
  | "unreachable"
  /** The states below last until `resume`. */
  | "wrong-token"
  | "other-version"
  | "other-tab"
  /** The browser lacks something, or the node closed the connection for a fault. */
  | "failed";

export interface View {
  state: State;
  /** More on the state, for people. It may be empty. Like every string here, it is only text. */
  detail: string;
  /** The job of its latest task, and whom it computes for. Either may be empty. */
  title: string;
  host: string;
  name: string;
  tasksDone: number;
  /** Over the last few seconds. */
  tasksPerSecond: number;
  /** The visitor's own choices, which are remembered, or else the operator's defaults. */
  cores: number;
  cpuPercent: number;
  maxCores: number;
  credit: Credit;
  /** Whether it has lost a node, and joined another. */
  hasMoved: boolean;
  /** Whether its identity was made for this visit. */
  isNew: boolean;
}

/** What the volunteer's accepted results have earned, over all its visits. */
export interface Credit {
  points: number;
  /** The time that they took it. */
  seconds: number;
  /** Its place from 1, if it has points, among the `ranked` volunteers that have. */
  rank: number | null;
  ranked: number;
  leaders: [name: string, points: number][];
  /** The last jobs of this visit, the latest first. */
  recent: [title: string, tasks: number, points: number][];
}

export interface Volunteer {
  rename(name: string): void;
  setCores(cores: number): void;
  setCpuPercent(percent: number): void;
  /** Gives its tasks back, and stays connected. This is remembered too. */
  pause(): void;
  /** Also joins again after a refusal, taking over from another tab. */
  resume(): void;
  /** Leaves, and ends its Workers. */
  stop(): void;
}

/** Never rejects: a fault is shown as the state "failed". */
export function start(options: Options): Promise<Volunteer>;
