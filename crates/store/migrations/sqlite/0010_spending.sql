-- What one leg of an ended Action cost, as JSON. It stays when its Action is removed.
CREATE TABLE bookings (
    -- The Action's id, and the leg's index.
    id TEXT PRIMARY KEY,
    -- The time, and then the id.
    position TEXT NOT NULL,
    booked_at BIGINT NOT NULL,
    account TEXT NOT NULL,
    wallet TEXT NOT NULL,
    app TEXT NOT NULL,
    action TEXT NOT NULL,
    digest TEXT NOT NULL,
    booking TEXT NOT NULL
);
-- Its condition always holds. Only a query about every wallet states it, so that no other reads the whole account.
CREATE INDEX bookings_by_time ON bookings (account, position) WHERE booked_at >= 0;
CREATE INDEX bookings_by_wallet ON bookings (account, wallet, position);

-- The token that approved a held Build.
CREATE TABLE approvers (digest TEXT PRIMARY KEY, token TEXT NOT NULL);
INSERT INTO approvers (digest, token)
SELECT json_extract(entry, '$.digest'), json_extract(entry, '$.actor') FROM audit
WHERE entry LIKE '%"actor":"%"digest":"%"kind":"approval"%' AND json_valid(entry)
ON CONFLICT DO NOTHING;

CREATE VIEW attributed_bookings AS SELECT bookings.*,
    (SELECT token FROM commits WHERE digest = bookings.digest) AS proposer,
    (SELECT token FROM approvers WHERE digest = bookings.digest) AS approver
FROM bookings;

-- The ended Actions of earlier releases, until bookings.rs has booked them.
CREATE TABLE unbooked (sequence BIGINT PRIMARY KEY, account TEXT NOT NULL);
INSERT INTO unbooked SELECT sequence, account FROM actions WHERE state NOT IN ('pending', 'submitted');

-- The latest commit whose Actions an earlier release removed, before they could be booked.
CREATE TABLE booking_gaps (account TEXT PRIMARY KEY, committed_at BIGINT NOT NULL);
INSERT INTO booking_gaps SELECT account, MAX(committed_at) FROM commits
WHERE NOT EXISTS (SELECT 1 FROM actions WHERE actions.digest = commits.digest) GROUP BY account;

-- An account's address book. `key` is the name without its case.
CREATE TABLE contacts (
    account TEXT NOT NULL REFERENCES accounts (id),
    key TEXT NOT NULL,
    name TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (account, key),
    UNIQUE (account, address)
);
