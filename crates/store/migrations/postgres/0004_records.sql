-- Under the new name, a process of an earlier release that still runs can neither read nor write an Action.
ALTER TABLE actions RENAME COLUMN document TO record;
-- The records that upgrade.rs has yet to rewrite.
CREATE INDEX actions_outdated ON actions (sequence) WHERE record NOT LIKE '{"format":%';

-- A commit and a final refusal of one simulation compete for the primary key.
DROP TABLE refused_builds;
CREATE TABLE simulations (
    -- Of its Build. It comes first, so that rows are added at one end and swept from the other.
    expires_at BIGINT NOT NULL,
    -- The hash of its attestation.
    id TEXT NOT NULL,
    -- JSON. It is empty if the commit won.
    refusal TEXT NOT NULL,
    PRIMARY KEY (expires_at, id)
);
