-- What is true of the store as a whole. facts.rs has the names.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- For retention.
CREATE INDEX transaction_claims_by_action ON transaction_claims (action);
CREATE INDEX conversations_by_age ON conversations (updated_at);

CREATE TABLE refused_builds (digest TEXT PRIMARY KEY, refused_at BIGINT NOT NULL);
CREATE INDEX refused_builds_by_age ON refused_builds (refused_at);

CREATE TABLE issued_transactions (hash TEXT PRIMARY KEY, owner TEXT NOT NULL, issued_at BIGINT NOT NULL);
CREATE INDEX issued_transactions_by_age ON issued_transactions (issued_at);
