-- Each chain has its own share of the follower. Older rows get theirs with their next change.
ALTER TABLE actions ADD COLUMN chain TEXT NOT NULL DEFAULT '';
-- Waking an Action does not take it from the process that is at work on it.
ALTER TABLE actions ADD COLUMN leased_until BIGINT NOT NULL DEFAULT 0;
DROP INDEX actions_due;
CREATE INDEX actions_due ON actions (chain, due_at) WHERE due_at IS NOT NULL;

-- `in_flight` is now 1 while a transaction has yet to be mined, and 2 while all only wait to be final.
ALTER TABLE send_queue ADD COLUMN unsigned_legs BIGINT NOT NULL DEFAULT 0;
UPDATE send_queue SET unsigned_legs = awaits_signer;
DROP INDEX send_queue_by_lane;
CREATE INDEX send_queue_by_lane ON send_queue (lane, awaits_signer, sequence, unsigned_legs);
CREATE INDEX send_queue_in_flight ON send_queue (lane, in_flight, sequence) WHERE in_flight > 0;

-- Under the new name, a process that keeps no ledger can charge nothing.
ALTER TABLE charges RENAME COLUMN asset TO cost;
-- The running totals of a grant's charges, as JSON. ledgers.rs adds up those that were made without one.
CREATE TABLE ledgers (grant_id TEXT PRIMARY KEY REFERENCES grants (id), ledger TEXT NOT NULL);
-- What a grant had spent before the first settlement of a second.
CREATE TABLE ledger_marks (
    grant_id TEXT NOT NULL REFERENCES grants (id),
    settled_at BIGINT NOT NULL,
    spent_before TEXT NOT NULL,
    PRIMARY KEY (grant_id, settled_at)
);

-- The database numbers the events, since several writers add them at once.
CREATE TABLE numbered_outbox (
    position INTEGER PRIMARY KEY,
    webhook TEXT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL
);
INSERT INTO numbered_outbox (webhook, id, body, created_at, due_at, attempts)
SELECT webhook, id, body, created_at, due_at, attempts FROM outbox ORDER BY webhook, position;
DROP TABLE outbox;
ALTER TABLE numbered_outbox RENAME TO outbox;
CREATE INDEX outbox_by_webhook ON outbox (webhook, position);
CREATE INDEX outbox_due ON outbox (webhook, due_at);
CREATE INDEX outbox_by_age ON outbox (created_at);

-- Written to only to see whether that can be done.
CREATE TABLE probes (id BIGINT PRIMARY KEY, filler TEXT NOT NULL);
