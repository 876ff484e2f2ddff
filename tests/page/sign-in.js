// Links, tokens and what each may do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { press, sees, signIn } from "./harness/browser.js";
import { operate, signInLink, startLockgate } from "./harness/processes.js";
import { client, freshAddress } from "./harness/scene.js";
import { asOwner, asStranger, scene } from "./harness/shared.js";

const payment = (to = freshAddress()) => scene.commit("evm", { actions: [{ to, value: "1" }] });

/** @param {import("playwright-core").Page} page */
const storedToken = (page) => page.evaluate(() => JSON.parse(String(localStorage.getItem("lockgate:/v1/:token"))).token);

asStranger(
  "a review link alone shows nothing, and one sign-in serves every tab until it is ended",
  async ({ context, page, requested }) => {
    const payee = freshAddress();
    const { reviewUrl } = await payment(payee);
    await page.goto(reviewUrl);
    await sees(page, "A review link shows nothing");
    assert.deepEqual(
      requested.filter((url) => url.includes("/v1/")),
      [],
    );

    await page.getByLabel("Sign-in link or token").fill(`lg_${"0".repeat(64)}`);
    await press(page, "Sign in");
    await sees(page, "That token is unknown");
    await signIn(page, ` Bearer "${scene.dev.ownerToken}"\t`);
    await sees(page, payee);
    const token = await storedToken(page);
    assert.notEqual(token, scene.dev.ownerToken);
    assert.deepEqual(await context.cookies(), []);

    const other = await context.newPage();
    await other.goto(reviewUrl);
    await sees(other, payee);
    await press(other, "Sign out");
    await sees(page, "You have been signed out.");
    assert.equal(await page.getByText(payee).count(), 0);
    await assert.rejects(client(scene.dev.url, token)("GET", "me"), /unauthorized/);
    assert.doesNotMatch(requested.join() + scene.log(), /lg_[0-9a-f]{64}/);
  },
);

asStranger("the link that lockgate dev prints signs in once, and leaves the address bar", async ({ page }) => {
  const dev = await startLockgate(["dev", "--listen=127.0.0.1:0"], /Review page +(\S+)/);
  try {
    await page.goto(dev.found);
    await sees(page, "Nothing is waiting");
    assert.equal(page.url(), dev.found.split("#")[0]);
    await page.getByRole("link", { name: "Actions", exact: true }).click();
    await page.goBack();
    assert.equal(page.url(), dev.found.split("#")[0]);

    await press(page, "Sign out");
    await sees(page, "Sign-in link or token");
    await page.goto(dev.found);
    await sees(page, "has been used or has expired");
    assert.doesNotMatch(dev.output(), /lgs_/);
  } finally {
    dev.stop();
  }
});

asStranger(
  "behind a proxy with a path prefix, the operator's link signs in and an Action is approved",
  async ({ page, requested }) => {
    let upstream = "";
    const proxy = createServer((asked, answer) => {
      if (!asked.url?.startsWith("/pay/gate/")) return void answer.writeHead(404).end();
      const onward = request(upstream + asked.url.slice("/pay/gate".length), {
        method: asked.method,
        headers: asked.headers,
      });
      onward.on("response", (reply) => reply.pipe(answer.writeHead(Number(reply.statusCode), reply.headers)));
      asked.pipe(onward.on("error", () => answer.destroy()));
    });
    await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
    const publicUrl = `http://127.0.0.1:${Object(proxy.address()).port}/pay/gate`;
    const server = await scene.serve(`public_url = "${publicUrl}"`);
    try {
      upstream = server.url;
      const address = freshAddress();
      const { reviewUrl } = await server.pay(address);

      await page.goto(operate(server.home, "sign-in --account shop").url);
      await page.getByRole("link", { name: "Send ETH" }).click();
      await press(page, "Approve with");
      await sees(page, "It went as simulated.");
      assert.equal(page.url(), reviewUrl);
      assert.equal(await scene.anvil.getBalance({ address }), 7n);
      assert.deepEqual(
        requested.filter((url) => url.startsWith("http") && !url.startsWith(publicUrl)),
        [],
      );
    } finally {
      proxy.close().closeAllConnections();
    }
  },
);

asStranger("a token that lacks a scope is told so, in place of the buttons", async ({ page }) => {
  const expiresAt = Math.floor(Date.now() / 1000) + 3600;
  const { token } = await scene.owner("POST", "tokens", { scopes: ["agent:read"], expiresAt });
  await page.goto((await payment()).reviewUrl);
  await signIn(page, token);
  await sees(page, "it lacks the scope agent:actions:resolve");
  assert.deepEqual(await page.getByRole("button").allInnerTexts(), ["Sign out"]);
  await page.getByRole("link", { name: "Wallets" }).click();
  await sees(page, "it lacks the scope wallet:admin");
  await sees(page, scene.dev.evm.address);
  assert.deepEqual(await page.getByRole("button").allInnerTexts(), ["Sign out"]);

  // The page did not make this token, so signing out must not end it.
  await press(page, "Sign out");
  await sees(page, "Sign-in link or token");
  await client(scene.dev.url, token)("GET", "me");
});

asOwner("a token that an agent adds to a review link does not replace the owner's sign-in", async ({ page }) => {
  const { reviewUrl } = await payment();
  await page.goto(`${reviewUrl}#sign-in=${scene.dev.token}`);
  await sees(page, "Leaves your wallet");
  assert.equal(page.url(), reviewUrl);
  const { scopes } = await client(scene.dev.url, await storedToken(page))("GET", "me");
  assert.ok(scopes.includes("wallet:admin"));
});

asOwner("an unknown Action is explained, and the page refuses to be framed", async ({ page, faults }) => {
  await page.goto(`${scene.dev.url}/review/act_unknown`);
  await sees(page, "No such Action");

  await page.goto(`${scene.dev.url}/health`);
  await page.evaluate(
    () =>
      new Promise((onload) =>
        document.body.append(Object.assign(document.createElement("iframe"), { src: "review/", onload })),
      ),
  );
  assert.match(String(faults.splice(0)), /frame-ancestors 'none'/);
});

asOwner("a link with a trailing slash shows its Action", async ({ page }) => {
  const payee = freshAddress();
  await page.goto(`${(await payment(payee)).reviewUrl}/`);
  await sees(page, payee);
});

asStranger("signing out with the network cut says that the sign-in is still valid", async ({ context, page }) => {
  await page.goto(scene.dev.url);
  await signIn(page, scene.dev.ownerToken);
  const asPage = client(scene.dev.url, await storedToken(page));
  await context.setOffline(true);
  await press(page, "Sign out");
  await sees(page.getByRole("dialog"), "stays valid until it expires");
  await press(page, "Go back");
  await asPage("GET", "me");

  await context.setOffline(false);
  await press(page, "Sign out");
  await sees(page, "Sign-in link or token");
  await assert.rejects(asPage("GET", "me"), /unauthorized/);

  await signIn(page, scene.dev.ownerToken);
  await context.setOffline(true);
  await press(page, "Sign out");
  await press(page, "Sign out here anyway");
  await sees(page, "Sign-in link or token");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /lg_/);
});

asStranger("a second sign-in link ends the first one's token, or says that it could not", async ({ page }) => {
  const server = await scene.serve("");
  const link = () => signInLink(server, "shop");
  await page.goto(link());
  await sees(page, "Sign out");
  const first = client(server.url, await storedToken(page));
  await page.route("**/v1/tokens/*", (route) => route.abort(), { times: 1 });
  await page.goto(link());
  await sees(page.getByRole("dialog"), "The earlier sign-in was not ended");
  await first("GET", "me");
  await press(page, "Try again");
  await sees(page, "Sign out");
  await assert.rejects(first("GET", "me"), /unauthorized/);
  await client(server.url, await storedToken(page))("GET", "me");
});
