-- Signing in deletes the row, so a link signs in once.
CREATE TABLE sign_in_links (
    secret_hash TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES accounts (id),
    expires_at BIGINT NOT NULL
);

-- A wallet has been asked to send this leg. The primary key lets only one client ask.
CREATE TABLE prompts (
    action TEXT NOT NULL REFERENCES actions (id),
    leg TEXT NOT NULL,
    attempt BIGINT NOT NULL,
    pin TEXT NOT NULL,
    asked_at BIGINT NOT NULL,
    token TEXT NOT NULL,
    PRIMARY KEY (action, leg)
);
