//! The store as the place where replicas keep equal Solana payments apart.

use lockgate_core::Result;
use lockgate_store::Store;

pub struct SharedRegister(pub Store);

#[async_trait::async_trait]
impl lockgate_svm::Register for SharedRegister {
    async fn first_owner(&self, hash: &str, owner: &str) -> Result<String> {
        self.0.issue_transaction(hash, owner, self.0.clock().now()).await
    }
}
