-- A wallet with a row here is linked only on those chains, as a JSON array.
CREATE TABLE wallet_chains (
    account TEXT NOT NULL,
    address TEXT NOT NULL,
    chains TEXT NOT NULL,
    PRIMARY KEY (account, address),
    FOREIGN KEY (account, address) REFERENCES wallets (account, address) ON DELETE CASCADE
);
CREATE VIEW linked_wallets AS SELECT wallets.*, chains FROM wallets LEFT JOIN wallet_chains USING (account, address);
CREATE TRIGGER chain_linked AFTER UPDATE ON wallet_chains
BEGIN UPDATE access_version SET version = version + 1; END;
CREATE TRIGGER chains_unbound AFTER DELETE ON wallet_chains
BEGIN UPDATE access_version SET version = version + 1; END;

-- The tokens that approved a Build's Actions, and their ancestors.
CREATE TABLE approvals (digest TEXT NOT NULL, token TEXT NOT NULL, PRIMARY KEY (digest, token));

-- An Action that a revocation or a lock has ended, until its document says so too.
CREATE TABLE withdrawals (
    action TEXT PRIMARY KEY REFERENCES actions (id) ON DELETE CASCADE,
    actor TEXT NOT NULL,
    cause TEXT NOT NULL
);

-- When a running server last said that it has a signer for the wallet, in Unix seconds.
CREATE TABLE signers (wallet TEXT PRIMARY KEY, seen_at BIGINT NOT NULL);

-- An audit entry's place in its account's chain. Entries get theirs in order, soon after they are written.
CREATE TABLE audit_links (sequence INTEGER PRIMARY KEY, previous TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TABLE audit_heads (account TEXT PRIMARY KEY, sequence BIGINT NOT NULL, signed TEXT NOT NULL);
CREATE VIEW linked_audit AS SELECT audit.*, previous, hash FROM audit LEFT JOIN audit_links USING (sequence);
