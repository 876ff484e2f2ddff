// Signs in, and shows the screen that the address names.

import { credential, get, isRefusal } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { SIGNED_OUT } from "./live.js";
import { button, foreign, messageOf, notice } from "./parts.js";
import { isAdmin, ownsAccount } from "./powers.js";
import { actionScreen } from "./screens/action.js";
import { auditScreen } from "./screens/audit.js";
import { contactsScreen } from "./screens/contacts.js";
import { grantScreen } from "./screens/grant.js";
import { actionsScreen } from "./screens/lists.js";
import { overviewScreen } from "./screens/overview.js";
import { peopleScreen } from "./screens/people.js";
import { signInScreen } from "./screens/sign-in.js";
import { walletsScreen } from "./screens/wallets.js";
import { signIn, signOut, takeLinkSecret } from "./session.js";
import { reportEverything } from "./signing/outbox.js";

/** @import { Me } from "./types.js" */

const place = location.pathname.slice(location.pathname.lastIndexOf("/") + 1);

/**
 * One that is `under` another has no link of its own.
 * @type {{ path: string, title: string, draw: (me: Me) => HTMLElement, isFor?: (me: Me) => boolean, under?: string }[]}
 */
const SCREENS = [
  { path: "", title: "Overview", draw: overviewScreen },
  { path: "actions", title: "Actions", draw: actionsScreen },
  { path: "wallets", title: "Wallets", draw: walletsScreen },
  { path: "grant", title: "Grant", draw: grantScreen, isFor: isAdmin, under: "wallets" },
  { path: "people", title: "People", draw: peopleScreen, isFor: ownsAccount },
  { path: "contacts", title: "Address book", draw: contactsScreen },
  { path: "audit", title: "Audit log", draw: auditScreen, isFor: isAdmin },
];

const screen = SCREENS.find(({ path }) => path === place);

/** @param {Me} me */
function menu(me) {
  const links = SCREENS.filter(({ isFor, under }) => !under && (isFor?.(me) ?? true)).map(({ path, title }) =>
    h("a", { href: `./${path}`, "aria-current": path === (screen?.under ?? place) && "page" }, title),
  );
  const signedIn = [me.person?.name, me.accountName].filter(Boolean).join(" · ");
  return [h("nav", "", links), h("div", "account", foreign(signedIn), button("quiet", signOut, "Sign out"))];
}

/** @param {Me} me */
function content(me) {
  if (!screen) return actionScreen(me, place);
  if (screen.isFor?.(me) ?? true) return screen.draw(me);
  const why = h("p", "muted", "Your token does not reach this screen. Sign in as an owner of the whole account.");
  return h("div", "card empty", h("h1", "", screen.title), why);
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
  document.title = `${screen?.title ?? "Review"} · Lockgate`;
  fill(byId("menu"), menu(me));
  const stillIn = refusal && notice("warning", `${refusal} You are still signed in as before.`);
  fill(byId("screen"), stillIn, content(me));
  await reportEverything();
}

addEventListener(SIGNED_OUT, showSignedOut);
// A sign-in link opened over this page changes only the fragment.
addEventListener("hashchange", () => location.reload());
start().catch((error) => {
  if (isRefusal(error, "unauthorized")) showSignedOut();
  else fill(byId("screen"), notice("critical", messageOf(error), " Reload to try again."));
});
