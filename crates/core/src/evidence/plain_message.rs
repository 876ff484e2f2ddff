//! A message that is only bytes, as EIP-191 and Solana sign them. It is always shown whole.

use alloy_primitives::hex;

use super::{Argument, DecodedCall, Finding, FindingCode, Severity};
use crate::{Address, text};

pub struct PlainMessage<'a>(pub &'a [u8]);

impl PlainMessage<'_> {
    pub fn call(&self, signature: &str) -> DecodedCall {
        let line = |(number, line): (usize, &str)| Argument {
            name: format!("line {number}"),
            value: text::inert(line, usize::MAX),
        };
        let args = match self.text() {
            Some(text) => (1..).zip(text.lines()).map(line).collect(),
            None => vec![Argument { name: "bytes".into(), value: hex::encode_prefixed(self.0) }],
        };
        DecodedCall { signature: signature.into(), args }
    }

    /// `is_suspect` says that a wallet may read it as a hash, whatever it looks like.
    pub fn findings(&self, step: u32, wallet: Address, is_suspect: bool) -> Vec<Finding> {
        self.foreign_account(step, wallet)
            .into_iter()
            .chain([self.unmetered(step, is_suspect)])
            .collect()
    }

    fn unmetered(&self, step: u32, is_suspect: bool) -> Finding {
        let unmetered = |message| FindingCode::UnmeteredMessage.at(step, message);
        // A hash that is valid UTF-8 is cheap to find, so only printable ASCII passes as text.
        if is_suspect
            || (self.0.len() == 32 && !self.0.iter().all(|byte| (b' '..=b'~').contains(byte)))
        {
            let message = "The message is 32 bytes and may be the hash of anything, such as an order or a smart account's transaction.";
            FindingCode::OpaqueHash.at(step, message)
        } else if self.text().is_some() {
            let message = "The message is text. Read it: what a service does with its signature is not measured.";
            Finding { severity: Severity::Info, ..unmetered(message) }
        } else {
            unmetered("The message is not readable text, so what its signature allows is unknown.")
        }
    }

    /// Sign-In with Ethereum and with Solana both name the account on their second line.
    fn foreign_account(&self, step: u32, wallet: Address) -> Option<Finding> {
        let mut lines = self.text()?.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.next().filter(|first| first.contains("sign in with your"))?;
        let named = lines.next()?;
        let is_own = match wallet {
            Address::Evm(_) => named.eq_ignore_ascii_case(&wallet.to_string()),
            Address::Svm(_) => named == wallet.to_string(),
        };
        let message =
            format!("The message signs in as {}, which is not this wallet.", text::quoted(named));
        (!is_own).then(|| FindingCode::ForeignAccount.at(step, message))
    }

    fn text(&self) -> Option<&str> {
        let is_readable =
            |text: &&str| text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace());
        std::str::from_utf8(self.0).ok().filter(is_readable)
    }
}
