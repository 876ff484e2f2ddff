ALTER TABLE tokens ADD COLUMN name TEXT;
-- The operator's token that it descends from, or its own id. NULL for one from a sign-in link, and for all below that.
ALTER TABLE tokens ADD COLUMN person TEXT;
UPDATE tokens SET person = id WHERE issuer IS NULL AND NOT (
    COALESCE(expires_at - created_at, 0) = 43200 AND access LIKE '{"scopes":["agent:actions:resolve","wallet:admin"]%');
UPDATE tokens SET person = (SELECT person FROM tokens AS above WHERE above.id = tokens.issuer) WHERE depth = 1;
UPDATE tokens SET person = (SELECT person FROM tokens AS above WHERE above.id = tokens.issuer) WHERE depth = 2;
UPDATE tokens SET person = (SELECT person FROM tokens AS above WHERE above.id = tokens.issuer) WHERE depth = 3;
UPDATE tokens SET person = (SELECT person FROM tokens AS above WHERE above.id = tokens.issuer) WHERE depth = 4;
CREATE INDEX tokens_by_name ON tokens (account, name) WHERE name IS NOT NULL;
CREATE INDEX people ON tokens (account) WHERE person = id;

-- Apart from its token, whose every change makes each process forget all that it remembers.
CREATE TABLE token_uses (token TEXT PRIMARY KEY REFERENCES tokens (id) ON DELETE CASCADE, used_at BIGINT NOT NULL);
CREATE VIEW described_tokens AS SELECT tokens.*,
    (SELECT name FROM tokens AS root WHERE root.id = tokens.person) AS person_name,
    (SELECT used_at FROM token_uses WHERE token = tokens.id) AS used_at
FROM tokens;

ALTER TABLE wallets ADD COLUMN approvals BIGINT NOT NULL DEFAULT 1;
-- The mode that a locked wallet had.
ALTER TABLE wallets ADD COLUMN locked_from TEXT;
-- 1 if only the lock of all wallets keeps it locked.
ALTER TABLE wallets ADD COLUMN locked_with_all BIGINT NOT NULL DEFAULT 0;
-- How often it was told to lock, even while it was locked.
ALTER TABLE wallets ADD COLUMN locks BIGINT NOT NULL DEFAULT 0;
DROP VIEW linked_wallets;
CREATE VIEW linked_wallets AS SELECT wallets.*, chains FROM wallets LEFT JOIN wallet_chains USING (account, address);
CREATE TRIGGER policy_changed AFTER UPDATE ON wallets FOR EACH ROW
WHEN (OLD.approvals <> NEW.approvals OR OLD.locks <> NEW.locks) EXECUTE FUNCTION raise_access_version();

-- What an unlinked wallet needed. Linking it again must be no way round that.
CREATE TABLE unlinked_quorums (
    account TEXT NOT NULL REFERENCES accounts (id),
    address TEXT NOT NULL,
    approvals BIGINT NOT NULL,
    PRIMARY KEY (account, address)
);

-- A change of a wallet's policy that waits for more people. Making or declining it deletes the row.
CREATE TABLE policy_changes (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts (id),
    wallet TEXT NOT NULL,
    -- The Idempotency-Key of the request for a new grant, if there was one.
    request_key TEXT,
    expires_at BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX policy_changes_by_wallet ON policy_changes (account, wallet);
