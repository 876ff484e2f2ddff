-- A row stays when its Action is removed. `funds` is empty while the Action is open.
CREATE TABLE payment_references (
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    digest TEXT NOT NULL,
    wallet TEXT NOT NULL,
    app TEXT NOT NULL,
    funds TEXT NOT NULL,
    PRIMARY KEY (account, name, action)
);
CREATE INDEX payment_references_held ON payment_references (account, name) WHERE funds <> 'not_moved';

-- `payment` is a hash of the account, the wallet and what was paid.
CREATE TABLE recent_payments (
    payment TEXT NOT NULL,
    action TEXT NOT NULL,
    recent_until BIGINT NOT NULL,
    PRIMARY KEY (action, payment)
);
CREATE INDEX recent_payments_alike ON recent_payments (payment, recent_until);
CREATE INDEX recent_payments_by_age ON recent_payments (recent_until);

CREATE INDEX commits_by_time ON commits (account, committed_at);
