-- An event for one webhook, until it has arrived or is given up. Times are milliseconds.
CREATE TABLE outbox (
    webhook TEXT NOT NULL,
    -- One more than the webhook's highest, which bounds its backlog without counting.
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Of the next attempt, or the end of the lease on this one.
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    PRIMARY KEY (webhook, position)
);
CREATE INDEX outbox_due ON outbox (webhook, due_at);
CREATE INDEX outbox_by_age ON outbox (created_at);
