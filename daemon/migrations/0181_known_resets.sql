-- The harness named this time itself, so work may wait for it.
ALTER TABLE resting_harnesses ADD COLUMN is_known INTEGER NOT NULL DEFAULT 0;
