-- One row, whose number rises with every change that could make a remembered token or wallet wrong.
-- Triggers raise it, so no statement can forget to. A new token needs none: a miss is never remembered.
CREATE TABLE access_version (version BIGINT NOT NULL);
INSERT INTO access_version VALUES (0);
CREATE TRIGGER token_changed AFTER UPDATE ON tokens
BEGIN UPDATE access_version SET version = version + 1; END;
CREATE TRIGGER token_deleted AFTER DELETE ON tokens
BEGIN UPDATE access_version SET version = version + 1; END;
CREATE TRIGGER wallet_linked AFTER INSERT ON wallets
BEGIN UPDATE access_version SET version = version + 1; END;
-- Every commit holds its wallet's row by setting the mode to itself.
CREATE TRIGGER wallet_changed AFTER UPDATE ON wallets WHEN OLD.mode <> NEW.mode
BEGIN UPDATE access_version SET version = version + 1; END;
CREATE TRIGGER wallet_unlinked AFTER DELETE ON wallets
BEGIN UPDATE access_version SET version = version + 1; END;

CREATE INDEX wallets_by_family ON wallets (account, family, address);
CREATE INDEX turns_at_work ON turns (account, due_at) WHERE due_at IS NOT NULL;

-- A listing names every state when it is asked for none, so these and actions_by_state serve every filter.
DROP INDEX actions_by_account;
DROP INDEX actions_by_wallet;
CREATE INDEX actions_by_wallet ON actions (account, wallet, state, sequence);
CREATE INDEX actions_by_app ON actions (account, app, state, sequence);
CREATE INDEX actions_by_wallet_and_app ON actions (account, wallet, app, state, sequence);
