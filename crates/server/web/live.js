// Keeping a screen current. Polling passes any proxy, and sees what another process of the server changed.

import { ApiError, isRefusal } from "./api.js";
import { byId, fill, redraw } from "./dom.js";
import { messageOf, notice } from "./parts.js";

const POLL_MILLISECONDS = 2000;

export const SIGNED_OUT = "lockgate:signed-out";

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Runs `update` now and then again and again, never twice at once.
 * @param {() => Promise<void>} update
 * @returns {() => Promise<void>} Runs it out of turn.
 */
export function live(update) {
  let isSignedOut = false;
  let last = Promise.resolve();
  const attempt = async () => {
    let trouble = "";
    try {
      await update();
    } catch (error) {
      isSignedOut = isRefusal(error, "unauthorized");
      if (isSignedOut) return void dispatchEvent(new Event(SIGNED_OUT));
      const mayPass = error instanceof ApiError && error.code === "unreachable";
      trouble = messageOf(error) + (mayPass ? " What you see may be out of date. Trying again…" : "");
    }
    redraw(byId("connection"), trouble, () => trouble && notice("warning", trouble));
  };
  const refresh = () => (last = last.then(attempt));
  (async () => {
    for (await refresh(); !isSignedOut; await refresh()) await sleep(POLL_MILLISECONDS);
    fill(byId("connection"));
  })();
  return refresh;
}
