// Signs in, and shows the screen that the address names.

import { credential, get, isRefusal } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { SIGNED_OUT } from "./live.js";
import { button, foreign, messageOf, notice } from "./parts.js";
import { actionScreen } from "./screens/action.js";
import { historyScreen, inboxScreen } from "./screens/lists.js";
import { signInScreen } from "./screens/sign-in.js";
import { walletsScreen } from "./screens/wallets.js";
import { signIn, signOut, takeLinkSecret } from "./session.js";
import { reportEverything } from "./signing/outbox.js";

/** @import { Me } from "./types.js" */

const place = location.pathname.slice(location.pathname.lastIndexOf("/") + 1);

const SCREENS = [
  { path: "", title: "Inbox", draw: inboxScreen },
  { path: "history", title: "History", draw: historyScreen },
  { path: "wallets", title: "Wallets", draw: walletsScreen },
];

/** @param {Me} me */
function menu(me) {
  const links = SCREENS.map(({ path, title }) =>
    h("a", { href: `./${path}`, "aria-current": path === place && "page" }, title),
  );
  const leave = button("quiet", signOut, "Sign out");
  return [h("nav", "", links), h("div", "account", foreign(me.accountName), leave)];
}

/** @param {string} [why] */
function showSignIn(why) {
  document.title = "Sign in · Lockgate";
  fill(byId("menu"));
  fill(byId("screen"), signInScreen(why));
}

function showSignedOut() {
  credential.forget();
  // Not a reload, which would lose the answer of a wallet whose prompt is open.
  showSignIn("You have been signed out.");
}

async function start() {
  const secret = takeLinkSecret();
  const refusal = secret === null ? undefined : await signIn(secret).then(() => undefined, messageOf);
  if (!credential.read()) return showSignIn(refusal);
  /** @type {Me} */
  const me = await get("me");
  const screen = SCREENS.find(({ path }) => path === place);
  document.title = `${screen?.title ?? "Review"} · Lockgate`;
  fill(byId("menu"), menu(me));
  const stillIn = refusal && notice("warning", `${refusal} You are still signed in as before.`);
  fill(byId("screen"), stillIn, screen ? screen.draw(me) : actionScreen(me, place));
  await reportEverything();
}

addEventListener(SIGNED_OUT, showSignedOut);
// A sign-in link opened over this page changes only the fragment.
addEventListener("hashchange", () => location.reload());
start().catch((error) => {
  if (isRefusal(error, "unauthorized")) showSignedOut();
  else fill(byId("screen"), notice("critical", messageOf(error), " Reload to try again."));
});
