-- The long lists of a swarm's record, a row for each item, so that a step writes only what it has changed.
CREATE TABLE swarm_parts (
    swarm_id TEXT NOT NULL REFERENCES swarms ON DELETE CASCADE,
    -- "subtasks", "tasks" or "checkpoints". In the swarm's own row these are empty.
    list     TEXT NOT NULL,
    place    INTEGER NOT NULL,
    -- In JSON.
    item     TEXT NOT NULL,
    PRIMARY KEY (swarm_id, list, place)
) STRICT;

INSERT INTO swarm_parts
SELECT swarms.id, 'subtasks', key, value FROM swarms, json_each(record, '$.plan.subtasks')
UNION ALL SELECT swarms.id, 'tasks', key, value FROM swarms, json_each(record, '$.tasks')
UNION ALL SELECT swarms.id, 'checkpoints', key, value FROM swarms, json_each(record, '$.checkpoints');

UPDATE swarms
SET record = json_set(record, '$.plan.subtasks', json_array(), '$.tasks', json_array(), '$.checkpoints', json_array());
