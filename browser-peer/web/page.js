// Shows a volunteer on the join page, and passes the visitor's choices on to it.

import { showCredit } from "./page.credit.js";
import { isKept } from "./storage.js";
import { start } from "./volunteer.js";

/** @import { Gateway, State, View, Volunteer } from "./volunteer.js" */
/** @typedef {State | "no-token" | "no-gateways"} PageState */
/** @typedef {{ label: string, run(volunteer?: Volunteer): void }} Action */
/** @typedef {{ headline: string, advice?: string, action?: Action }} Notice */

/** The chart's `viewBox`. */
const CHART = { seconds: 60, height: 20 };

/** @type {Record<"pause" | "resume" | "takeOver" | "reload", Action>} */
const ACTIONS = {
  pause: { label: "Pause", run: (volunteer) => volunteer?.pause() },
  resume: { label: "Resume", run: (volunteer) => volunteer?.resume() },
  takeOver: { label: "Compute here", run: (volunteer) => volunteer?.resume() },
  reload: { label: "Reload", run: () => location.reload() },
};

/** @type {Record<PageState, Notice>} */
const NOTICES = {
  connecting: { headline: "Connecting" },
  idle: { headline: "Waiting for work", action: ACTIONS.pause },
  stranger: {
    headline: "Waiting to be admitted",
    advice:
      "Ask whoever runs this cluster to admit this device. Until then it computes only jobs " +
      "that are open to everyone.",
    action: ACTIONS.pause,
  },
  working: { headline: "Computing", action: ACTIONS.pause },
  paused: { headline: "Paused", action: ACTIONS.resume },
  excluded: { headline: "No work for this device" },
  unreachable: {
    headline: "Cannot reach the cluster",
    advice:
      "Its nodes are off or full, or a firewall or proxy blocks both UDP and WebSockets. " +
      "This page keeps trying.",
  },
  "no-gateways": {
    headline: "Cannot reach the cluster",
    advice: "The node that sent this page has stopped answering. Reload, or ask for a new link.",
    action: ACTIONS.reload,
  },
  "no-token": {
    headline: "This link is incomplete",
    advice: "The part after the # is missing. Copy the whole link, or scan its QR code.",
  },
  "wrong-token": {
    headline: "This link is not valid",
    advice: "It is mistyped, or has been replaced. Ask for a new one.",
  },
  "other-version": {
    headline: "This page is out of date",
    advice: "The cluster runs another version of Taskgrove. Reload to get it.",
    action: ACTIONS.reload,
  },
  "other-tab": {
    headline: "Computing in another tab",
    advice: "One tab is enough to keep this device busy.",
    action: ACTIONS.takeOver,
  },
  failed: {
    headline: "Something went wrong",
    advice: "Reload to try again. If that does not help, try a recent Chrome or Firefox.",
    action: ACTIONS.reload,
  },
};

const IDENTITY = {
  new:
    "You are new at this address. A browser keeps a name and points for each address, so any " +
    "that you have at another are still there.",
  unkept: "This browser stores nothing for this page, so each visit starts as a new volunteer.",
};

const COUNT = new Intl.NumberFormat("en");
const SPEED = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Volunteer | undefined} */
let volunteer;
/** @type {View | undefined} */
let latest;

// A new link to the same node differs only after the #, and so would load nothing by itself.
addEventListener("hashchange", () => location.reload());
// `link --all` adds other nodes' addresses after a comma.
join(location.hash.slice(1).split(",")[0]);

/** @param {string} token */
async function join(token) {
  if (!token) return showNotice("no-token");
  const gateways = await fetchGateways().catch(() => undefined);
  if (!gateways) return showNotice("no-gateways");
  volunteer = await start({ token, gateways, page: new URL(".", location.href).href, onChange: show });
  connectSettings(volunteer);
  chartSpeed();
}

/** @returns {Promise<Gateway[]>} */
async function fetchGateways() {
  return (await fetch("gateways.json")).json();
}

/** @param {Volunteer} volunteer */
function connectSettings(volunteer) {
  input("name").oninput = () => volunteer.rename(input("name").value);
  input("cores").oninput = () => volunteer.setCores(input("cores").valueAsNumber);
  input("cpu").oninput = () => volunteer.setCpuPercent(input("cpu").valueAsNumber);
}

/** @param {View} view */
function show(view) {
  latest = view;
  // The gaps between batches would make the headline flicker, and a screen reader chatter.
  const isBetweenTasks = ["idle", "stranger"].includes(view.state) && view.tasksPerSecond > 0;
  if (isBetweenTasks) showNotice("working");
  else showNotice(view.state, view.detail);

  const isJoined = ["idle", "stranger", "working", "paused", "excluded"].includes(view.state);
  const isJoining = ["connecting", "unreachable"].includes(view.state);
  element("host").hidden = !(isJoined && view.host);
  element("moved").hidden = !(isJoined && view.hasMoved);
  element("work").hidden = !(isJoined || view.tasksDone > 0);
  element("settings").hidden = !(isJoined || isJoining);
  element("credit").hidden = view.credit.ranked === 0;
  showWork(view);
  showCredit(view.credit);
  showSettings(view);
}

/** @param {PageState} state */
function showNotice(state, detail = "") {
  const { headline, advice = "", action } = NOTICES[state];
  document.body.dataset.state = state;
  document.title = `${headline} · Taskgrove`;
  setText("headline", headline);
  setText("advice", advice);
  setText("detail", detail);
  setText("action", action?.label ?? "");
  element("action").hidden = !action;
  // The second click of a double-click would find the opposite action.
  element("action").onclick = ({ detail: clicks }) => clicks < 2 && action?.run(volunteer);
}

/** @param {View} view */
function showWork({ host, title, tasksDone, tasksPerSecond }) {
  setText("host-name", host);
  setText("title", title || "None yet");
  setText("done", COUNT.format(tasksDone));
  setText("speed", SPEED.format(tasksPerSecond));
}

/** @param {View} view */
function showSettings({ name, cores, maxCores, cpuPercent, isNew }) {
  setText("identity", isNew ? IDENTITY[isKept() ? "new" : "unkept"] : "");
  input("cores").max = String(maxCores);
  setValue("name", name);
  setSlider("cores", cores, `${cores} of ${maxCores}`);
  setSlider("cpu", cpuPercent, `${cpuPercent}%`);
}

/** Draws a bar for each second of the last minute, with the present on the right. */
function chartSpeed() {
  /** @type {number[]} */
  let speeds = Array(CHART.seconds).fill(0);
  const advance = () => {
    speeds = [...speeds.slice(1), latest?.tasksPerSecond ?? 0];
    const scale = (CHART.height - 1) / (Math.max(...speeds) || 1);
    const bars = speeds.map((speed, at) => `M${at + 0.5},${CHART.height}v-${1 + speed * scale}`);
    element("history").setAttribute("d", bars.join(""));
  };
  advance();
  setInterval(advance, 1000);
}

/**
 * @param {string} id
 * @param {number} value
 * @param {string} label
 */
function setSlider(id, value, label) {
  setValue(id, String(value));
  setText(`${id}-shown`, label);
  input(id).setAttribute("aria-valuetext", label);
}

/**
 * Leaves alone a field that the visitor is using.
 * @param {string} id
 * @param {string} value
 */
function setValue(id, value) {
  if (input(id) !== document.activeElement || !document.hasFocus()) input(id).value = value;
}

/**
 * Leaves alone text that is the same, which a screen reader would read out again.
 * @param {string} id
 * @param {string} text
 */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function input(id) {
  return /** @type {HTMLInputElement} */ (element(id));
}
