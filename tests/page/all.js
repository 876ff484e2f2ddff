// Every case of the review page. `cargo test --workspace --test e2e page` runs this.

import "./sign-in.js";
import "./evm.js";
import "./solana.js";
import "./interruptions.js";
import "./batches.js";
import "./smart.js";
import "./authority.js";
import "./unseen.js";
import "./names.js";
import "./hostile.js";
import "./access.js";
import "./units.js";
