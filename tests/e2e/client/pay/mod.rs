//! `lockgate pay`, with `spending` and `contacts`. The chain says who was paid what.

mod edits;
mod kills;
mod refusals;
mod scene;

use self::scene::*;
use super::*;
