//! Requests to sign and not to send: messages, and Solana transactions for a venue or the server.

use lockgate_core::{
    action::{ActionResult, Request, SignedOutput},
    build::Payload,
    svm::Base64,
};

use super::{Holder, Turn, answer, node::Node, not_as_built, svm};
use crate::{api::Api, committed::Committed, failure::Result};

impl Holder {
    /// The signatures go to the server alone, which takes one result for an Action.
    pub(super) async fn give_signatures(
        &self,
        api: &Api,
        committed: &mut Committed,
    ) -> Result<Turn> {
        let Request::Sign(request) = &committed.action.request else { return Ok(Turn::Done) };
        self.require_wanted(api, &committed.action).await?;
        let mut signed = vec![];
        match committed.build.plan.messages(committed.steps.clone()) {
            Some(built) if built.iter().map(|one| &one.payload).eq(&request.payloads) => {
                for payload in &request.payloads {
                    signed.push((Some(self.key.sign_message(payload)?), None));
                }
            }
            Some(_) => return Err(not_as_built("a message differs")),
            None => {
                let offered = request.payloads.iter().map(|payload| match payload {
                    Payload::SvmTransaction { transaction_base64 } => Ok(transaction_base64),
                    _ => Err(not_as_built("it asks for a message")),
                });
                let node = match self.nodes.get(committed.step.chain) {
                    Some(Node::Svm(node)) => Some(&**node),
                    _ => None,
                };
                for mut checked in
                    svm::checked(node, committed, offered.collect::<Result<_>>()?).await?
                {
                    signed.push((
                        None,
                        Some(Base64(self.key.sign_transaction(&mut checked)?).to_string()),
                    ));
                }
            }
        }
        let output = |((signature, signed_transaction_base64), number)| SignedOutput {
            id: format!("payload_{number}"),
            signature,
            signed_transaction_base64,
        };
        let outputs = signed.into_iter().zip(1_usize..).map(output).collect();
        let is_taken = answer(api, committed, ActionResult::Signed { outputs }).await?;
        Ok(if is_taken { Turn::Done } else { Turn::Again })
    }
}
