// Names from the address book, and the warning of a look-alike.

import assert from "node:assert/strict";
import { getAddress } from "viem";
import { region, sees } from "./harness/browser.js";
import { freshAddress } from "./harness/scene.js";
import { asOwner, scene } from "./harness/shared.js";

const { owner } = scene;

asOwner("a name stands beside its address, and a look-alike gets a warning and no name", async ({ page }) => {
  const real = freshAddress();
  const fake = getAddress((real.slice(0, 6) + freshAddress().slice(6, 38) + real.slice(38)).toLowerCase());
  await owner("PUT", "address-book/Web hosting", { address: real });
  for (const to of [real, fake]) {
    const action = await scene.commit("evm", { actions: [{ to, value: "1000" }] });
    await page.goto(action.reviewUrl);
    const leaves = region(page, "Leaves your wallet");
    await sees(leaves, to);
    assert.equal(String(await leaves.textContent()).includes("In your address book as Web hosting"), to === real);
    if (to === fake) await sees(page, "lookalike_address");
    const result = { status: "rejected", reason: "" };
    await owner("POST", `actions/${action.id}/result`, { revision: action.revision, result });
  }
  await owner("DELETE", "address-book/Web hosting");
});
