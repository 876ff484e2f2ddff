// Makes docs/review.png again. It needs what scripts/test builds.

import { launch, newVisitor, sees, signIn } from "../tests/page/harness/browser.js";
import { REPOSITORY } from "../tests/page/harness/processes.js";
import { call, startScene } from "../tests/page/harness/scene.js";

const STRANGER = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8";

const [browser, scene] = await Promise.all([launch(), startScene()]);
const { sold, actions } = await scene.swap();
const { reviewUrl } = await scene.commit("evm", {
  actions: [...actions, call(sold, "approve(address,uint256)", STRANGER, 2n ** 256n - 1n)],
});

const { page } = await newVisitor(browser, scene, { viewport: { width: 1180, height: 930 } });
await page.goto(reviewUrl);
await signIn(page, scene.dev.ownerToken);
await sees(page, "it still stands");
await page.screenshot({ path: `${REPOSITORY}docs/review.png` });
await browser.close();
scene.stop();
