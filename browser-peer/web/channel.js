// A data channel to a node, with no signalling server: the page writes the node's answer itself.

/** @import { Bytes } from "./core.js" */
/** @import { Listener } from "./pipe.js" */
/** @import { Gateway } from "./volunteer.js" */

/** `CHANNEL_MESSAGE_BYTES` and `CHANNEL_WINDOW_BYTES` of the protocol's limits. */
const MESSAGE_BYTES = 16 * 1024;
const WINDOW_BYTES = 128 * 1024;

/** What ICE gives the best address of a host. */
const TOP_PRIORITY = 2130706431;

export class Channel {
  #connection = new RTCPeerConnection();
  #channel = this.#connection.createDataChannel("taskgrove", { negotiated: true, id: 0 });
  /** @type {Bytes[]} */
  #backlog = [];

  /**
   * @param {Gateway} gateway
   * @param {Listener} tell
   */
  constructor(gateway, tell) {
    const channel = this.#channel;
    channel.binaryType = "arraybuffer";
    channel.bufferedAmountLowThreshold = WINDOW_BYTES / 2;
    channel.onbufferedamountlow = () => this.#flush();
    channel.onopen = () => tell("channelOpened");
    channel.onmessage = ({ data }) => tell("data", new Uint8Array(data));
    channel.onclose = () => tell("closed");
    this.#connection.onconnectionstatechange = () => {
      if (this.#connection.connectionState === "failed") tell("closed");
    };
    this.#dial(gateway).catch(() => tell("closed"));
  }

  /** @param {Bytes} bytes */
  send(bytes) {
    for (let start = 0; start < bytes.length; start += MESSAGE_BYTES) {
      this.#backlog.push(bytes.subarray(start, start + MESSAGE_BYTES));
    }
    this.#flush();
  }

  close() {
    this.#connection.close();
  }

  /** @param {Gateway} gateway */
  async #dial(gateway) {
    await this.#connection.setLocalDescription();
    await this.#connection.setRemoteDescription({ type: "answer", sdp: answer(gateway) });
  }

  #flush() {
    while (this.#channel.readyState === "open" && this.#channel.bufferedAmount < WINDOW_BYTES) {
      const message = this.#backlog.shift();
      if (!message) return;
      this.#channel.send(message);
    }
  }
}

/** @param {Gateway} gateway */
function answer({ addresses, fingerprint, password }) {
  // The node tells its connections apart by this.
  const random = crypto.getRandomValues(new Uint8Array(8));
  const ufrag = Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return [
    "v=0",
    "o=- 0 0 IN IP4 0.0.0.0",
    "s=-",
    "t=0 0",
    "a=ice-lite",
    "a=group:BUNDLE 0",
    "m=application 9 UDP/DTLS/SCTP webrtc-datachannel",
    "c=IN IP4 0.0.0.0",
    "a=mid:0",
    `a=ice-ufrag:${ufrag}`,
    `a=ice-pwd:${password}`,
    `a=fingerprint:sha-256 ${fingerprint.toUpperCase().match(/../g)?.join(":")}`,
    "a=setup:passive",
    "a=sctp-port:5000",
    `a=max-message-size:${MESSAGE_BYTES}`,
    ...ranked(addresses).map(candidate),
    "a=end-of-candidates",
    "",
  ].join("\r\n");
}

/**
 * Firefox refuses a loopback candidate, and the address that served the page is known to work.
 *
 * @param {string[]} addresses
 */
function ranked(addresses) {
  const outward = addresses.filter((address) => !/^(127\.|\[::1\])/.test(address));
  const rank = (/** @type {string} */ address) =>
    address.startsWith(`${location.hostname}:`) ? 0 : 1;
  return [...(outward.length > 0 ? outward : addresses)].sort((a, b) => rank(a) - rank(b));
}

/** @type {(address: string, index: number) => string} */
function candidate(address, index) {
  const colon = address.lastIndexOf(":");
  const [ip, port] = [address.slice(0, colon).replace(/[[\]]/g, ""), address.slice(colon + 1)];
  return `a=candidate:${index + 1} 1 udp ${TOP_PRIORITY - 256 * index} ${ip} ${port} typ host`;
}
