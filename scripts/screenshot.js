// Makes the manual's pictures again. It needs what scripts/test builds.
// With a folder as its argument, it saves every screen there instead: wide and narrow, light and dark.

import { launch, newVisitor, sees, signIn } from "../tests/page/harness/browser.js";
import { startCompany } from "../tests/page/harness/company.js";
import { REPOSITORY } from "../tests/page/harness/processes.js";
import { call, freshAddress, startScene } from "../tests/page/harness/scene.js";

const [browser, scene] = await Promise.all([launch(), startScene()]);
const company = await startCompany(scene);
const { treasurer, treasury, usdc, weth } = company;

const [hosting, designer, stranger] = [freshAddress(), freshAddress(), freshAddress()];
await treasurer("PUT", "address-book/hosting", { address: hosting });
await treasurer("PUT", "address-book/design studio", { address: designer });
await company.grant({ otherwise: "ask" });
await treasurer("PUT", `wallets/${treasury}/policy`, { approvals: 2 });
await company.reaches(await company.pay(hosting, "89.5", { reference: "invoice 1042" }), "completed");
const paid = await company.reaches(await company.pay(designer, "240", { reference: "logo, first half" }), "completed");
const held = await company.pay(designer, "1200", { reference: "website" });
await company.auditor("POST", `actions/${held.id}/approve`, { revision: held.revision });

const exchange = await scene.deploy("DemoExchange", "address, address", usdc, weth);
await scene.give(usdc, exchange, 3_000_000_000_000n);
await scene.give(weth, exchange, 10n ** 21n);
const swap = await company.commit(
  [
    call(usdc, "approve(address,uint256)", exchange, 1_500_000_000),
    call(exchange, "swap(address,uint256,uint256)", usdc, 1_500_000_000, 1),
    call(usdc, "approve(address,uint256)", stranger, 2n ** 256n - 1n),
  ],
  { wallet: company.manual },
);

/** @type {Record<string, [path: string, text: string]>} Each is whole once it shows its text. */
const SCREENS = {
  overview: ["", "payroll-bot"],
  review: [swap.id, "it still stands"],
  held: [held.id, "it still stands"],
  paid: [paid.id, "design studio"],
  actions: ["actions", "invoice 1042"],
  wallets: ["wallets", "auditor"],
  grant: [`grant?wallet=${treasury}`, "venue"],
  "grant-form": [`grant?wallet=${treasury}&to=trade`, "venue"],
  people: ["people", "payroll-bot"],
  contacts: ["contacts", "hosting"],
  audit: ["audit", "payroll-bot"],
};

/**
 * @param {string[]} names
 * @param {(name: string) => string} fileOf
 * @param {{ width: number, colorScheme: "light" | "dark", fullPage: boolean }} look
 */
async function take(names, fileOf, { width, colorScheme, fullPage }) {
  const { page, context } = await newVisitor(browser, scene, { viewport: { width, height: 930 }, colorScheme });
  await page.goto(company.url);
  if (fullPage) {
    await page.getByLabel("Sign-in link or token").waitFor();
    await page.screenshot({ path: fileOf("sign-in"), fullPage });
  }
  await signIn(page, company.controller.token);
  for (const name of names) {
    const [path, text] = SCREENS[name];
    await page.goto(`${company.url}/review/${path}`);
    await sees(page.getByRole("main"), text);
    // The cards of one screen load side by side.
    await page.waitForTimeout(1000);
    await page.screenshot({ path: fileOf(name), fullPage });
  }
  await context.close();
}

const [folder] = process.argv.slice(2);
if (folder) {
  for (const width of [1280, 390]) {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      const fileOf = (/** @type {string} */ name) => `${folder}/${name}-${width}-${colorScheme}.png`;
      await take(Object.keys(SCREENS), fileOf, { width, colorScheme, fullPage: true });
    }
  }
} else {
  const look = /** @type {const} */ ({ width: 1180, colorScheme: "light", fullPage: false });
  await take(["overview", "review"], (name) => `${REPOSITORY}docs/${name}.png`, look);
}
await browser.close();
company.stop();
scene.stop();
