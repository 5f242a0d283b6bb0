-- A change to any file here is a new schemaVersion.
--
-- Names and senders' text are bytea: they may hold NUL or invalid UTF-8. Times in bigint are Unix nanoseconds by a
-- node's clock, and times in timestamptz are by the database's.

DO $$ BEGIN
	-- Someone may have made the schema for a role that can't.
	IF to_regnamespace('webhook_inbox') IS NULL THEN
		CREATE SCHEMA webhook_inbox;
	END IF;
END $$;

-- One row. A lock on this table is the write lock.
CREATE TABLE webhook_inbox.store (
	version int NOT NULL,
	id text NOT NULL
);

CREATE SEQUENCE webhook_inbox.numbers;

CREATE TABLE webhook_inbox.events (
	seq bigint PRIMARY KEY,
	received bigint NOT NULL,
	-- The provider's own time, in microseconds, since it can be far off.
	stated bigint,
	lane bigint NOT NULL,
	id_hash int NOT NULL,
	type_hash int NOT NULL,
	repeats int NOT NULL DEFAULT 0,
	receipt boolean NOT NULL,
	head bytea NOT NULL,
	body bytea NOT NULL
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
-- Compression would run under the write lock, and the planner's samples would keep erased text.
ALTER TABLE webhook_inbox.events ALTER body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 0, ALTER head SET STATISTICS 0;
CREATE INDEX events_by_lane ON webhook_inbox.events (lane) WHERE lane <> 0;
CREATE INDEX events_by_id ON webhook_inbox.events (id_hash);
CREATE INDEX events_by_arrival ON webhook_inbox.events (received);

-- An event in one queue. States are 0 pending, 1 delivered, 2 dead and 3 ignored.
--
-- Each delivery leaves a dead row at the front of entries_pending, so vacuum follows traffic, not the table's size.
CREATE TABLE webhook_inbox.entries (
	seq bigint NOT NULL,
	queue bigint NOT NULL,
	since bigint NOT NULL,
	state smallint NOT NULL,
	progress jsonb,
	reason bytea,
	history jsonb,
	PRIMARY KEY (seq, queue)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on);
ALTER TABLE webhook_inbox.entries ALTER history SET STATISTICS 0, ALTER reason SET STATISTICS 0;
CREATE INDEX entries_pending ON webhook_inbox.entries (queue, seq) WHERE state = 0;
CREATE INDEX entries_dead ON webhook_inbox.entries (seq) WHERE state = 2;
CREATE INDEX entries_done ON webhook_inbox.entries (queue, since) WHERE state IN (1, 3);

CREATE TABLE webhook_inbox.keys (
	hash uuid PRIMARY KEY,
	seq bigint NOT NULL,
	received bigint NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX keys_by_arrival ON webhook_inbox.keys (received);

-- Most commits rewrite a row here. The spare room lets the new version stay in its page.
CREATE TABLE webhook_inbox.queues (
	-- A hash of the two names.
	id bigint PRIMARY KEY,
	inbox bytea NOT NULL,
	upstream bytea NOT NULL,
	pending bigint NOT NULL DEFAULT 0,
	delivered bigint NOT NULL DEFAULT 0,
	dead bigint NOT NULL DEFAULT 0,
	ignored bigint NOT NULL DEFAULT 0,
	last_received bigint NOT NULL DEFAULT 0,
	-- Rises whenever there is something to feed, for a leader that has missed the notification.
	revision bigint NOT NULL DEFAULT 0,
	-- The inbox's retention of keys, as of its last sweep.
	remember bigint
) WITH (fillfactor = 20, vacuum_truncate = off);

-- The empty name stands for every inbox that has no row. A null time means resumed.
CREATE TABLE webhook_inbox.pauses (
	inbox bytea PRIMARY KEY,
	since bigint
);

-- All of a node's leases end when it expires.
CREATE TABLE webhook_inbox.nodes (
	id bigint PRIMARY KEY,
	expires timestamptz NOT NULL,
	wants bigint[] NOT NULL DEFAULT '{}'
);

CREATE TABLE webhook_inbox.leases (
	queue bigint PRIMARY KEY,
	node bigint NOT NULL REFERENCES webhook_inbox.nodes ON DELETE CASCADE,
	-- The fence: new for each term, and 0 until a node takes up a queue that was handed to it.
	token bigint NOT NULL,
	-- A restarted or promoted server may lack what the leader has been fed, so a term lasts only as long as its server.
	server_start timestamptz NOT NULL
);

-- What operators have done to a term's queue. Kinds are those of store.News.
CREATE TABLE webhook_inbox.news (
	id bigint GENERATED ALWAYS AS IDENTITY,
	token bigint NOT NULL,
	seq bigint NOT NULL,
	lane bigint NOT NULL,
	kind smallint NOT NULL,
	PRIMARY KEY (token, id)
);

CREATE UNLOGGED TABLE webhook_inbox.questions (
	id bigint PRIMARY KEY,
	asker bigint NOT NULL,
	leader bigint NOT NULL,
	queue bigint NOT NULL,
	expires timestamptz NOT NULL,
	-- 0 asked, 1 taken, 2 answered, 3 failed. The text is the question, and then the answer or the error.
	stage smallint NOT NULL DEFAULT 0,
	text bytea NOT NULL
);
ALTER TABLE webhook_inbox.questions ALTER text SET STATISTICS 0;
CREATE INDEX questions_open ON webhook_inbox.questions (leader) WHERE stage = 0;

CREATE TABLE webhook_inbox.claims (
	hash uuid PRIMARY KEY,
	expires timestamptz NOT NULL
);

-- A run of another store's numbers, which have become ours by adding shift.
CREATE TABLE webhook_inbox.imports (
	source text NOT NULL,
	last bigint NOT NULL,
	first bigint NOT NULL,
	shift bigint NOT NULL,
	copied bigint NOT NULL,
	PRIMARY KEY (source, last)
);
