// Keeping a screen current. Polling passes any proxy, and sees what another process of the server changed.

import { connection, credential, isRefusal } from "./api.js";
import { byId, redraw } from "./dom.js";
import { foreign, messageOf, notice } from "./parts.js";

const POLL_MILLISECONDS = 2000;

export const SIGNED_OUT = "lockgate:signed-out";

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {Map<unknown, string>} What keeps the page from being current, by its source. */
const troubles = new Map();

/**
 * @param {unknown} source
 * @param {string} words Empty once it has passed.
 */
function setTrouble(source, words) {
  if (words) troubles.set(source, words);
  else troubles.delete(source);
  const [first] = troubles.values();
  const shown = first ? `${troubles.get(connection) ?? first} What you see may be out of date. Trying again…` : "";
  redraw(byId("connection"), shown, () => shown && notice("warning", foreign(shown)));
}

connection.addEventListener("silence", () => credential.read() && setTrouble(connection, "The server does not answer."));
connection.addEventListener("answer", () => setTrouble(connection, ""));

/**
 * Runs `update` now and then again and again, never twice at once.
 * @param {() => Promise<void>} update
 * @returns {() => Promise<void>} Runs it out of turn.
 */
export function live(update, milliseconds = POLL_MILLISECONDS) {
  let isSignedOut = false;
  let last = Promise.resolve();
  const attempt = async () => {
    try {
      await update();
      setTrouble(update, "");
    } catch (error) {
      isSignedOut = isRefusal(error, "unauthorized");
      setTrouble(update, isSignedOut ? "" : messageOf(error));
      if (isSignedOut) dispatchEvent(new Event(SIGNED_OUT));
    }
  };
  const refresh = () => (last = last.then(attempt));
  (async () => {
    for (await refresh(); !isSignedOut; await refresh()) await sleep(milliseconds);
  })();
  return refresh;
}
