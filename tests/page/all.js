// Every case of the review page. `cargo test --workspace --test e2e page` runs this.

import "./sign-in.js";
import "./evm.js";
import "./solana.js";
import "./interruptions.js";
import "./batches.js";
import "./smart.js";
import "./doubts.js";
import "./afresh.js";
import "./prices.js";
import "./approvers.js";
import "./outages.js";
import "./authority.js";
import "./locks.js";
import "./grants.js";
import "./edits.js";
import "./overview.js";
import "./lists.js";
import "./people.js";
import "./unseen.js";
import "./names.js";
import "./hostile.js";
import "./access.js";
import "./units.js";
