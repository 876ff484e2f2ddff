-- What is true of the store as a whole. facts.rs has the names.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- For retention.
CREATE INDEX transaction_claims_by_action ON transaction_claims (action);
CREATE INDEX conversations_by_age ON conversations (updated_at);
