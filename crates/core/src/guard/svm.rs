//! What a table allows on Solana: programs, discriminators and delegates.

use super::{Allowed, Verdict};
use crate::{
    Address, Cluster,
    evidence::Effects,
    svm::{COMPUTE_BUDGET, SvmInstruction, TOKEN_PROGRAMS},
};

const APPROVE: u8 = 4;
const APPROVE_CHECKED: u8 = 13;

#[derive(Debug, Clone, PartialEq)]
pub struct SvmRules {
    pub clusters: Allowed<Cluster>,
    pub programs: Allowed<Address>,
    pub discriminators: Allowed<[u8; 8]>,
    pub delegates: Allowed<Address>,
}

impl SvmRules {
    pub(super) fn restricts_calls(&self) -> bool {
        !(self.programs.is_any() && self.discriminators.is_any() && self.delegates.is_any())
    }

    pub(super) fn check_instruction(&self, instruction: &SvmInstruction) -> Verdict {
        // It sets only the fee, which the instruction lane sets with no instruction at all.
        if instruction.program_id == COMPUTE_BUDGET {
            return Ok(());
        }
        self.programs.check(instruction.program_id, "programs")?;
        self.discriminators.check_start(&instruction.data_base64.0, "discriminator")?;
        delegate_in(instruction).map_or(Ok(()), |delegate| self.check_delegate(delegate))
    }

    pub(super) fn check_effects(&self, effects: &Effects) -> Verdict {
        let given =
            effects.rights.iter().filter(|right| right.is_given()).map(|right| right.spender);
        let unmeasured = effects.unmeasured_rights.iter().map(|right| right.spender);
        given.chain(unmeasured).try_for_each(|delegate| self.check_delegate(delegate))
    }

    fn check_delegate(&self, delegate: Address) -> Verdict {
        self.delegates.check(delegate, "delegates")
    }
}

fn delegate_in(instruction: &SvmInstruction) -> Option<Address> {
    let position = match *instruction.data_base64.0.first()? {
        APPROVE => 1,
        APPROVE_CHECKED => 2,
        _ => return None,
    };
    let delegate = instruction.accounts.get(position)?.pubkey;
    TOKEN_PROGRAMS.contains(&instruction.program_id).then_some(delegate)
}
