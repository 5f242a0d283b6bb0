-- Every write is a procedure that commits by itself, so no lock is ever held while the server waits for a node that
-- may be frozen or cut off.

-- Makes this transaction's commit durable, and its waits for locks short.
CREATE FUNCTION webhook_inbox.be_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('synchronous_commit') <> 'remote_apply' THEN
		PERFORM set_config('synchronous_commit', 'on', true);
	END IF;
	-- A warning is the only sign that the wait for a standby was cut short.
	PERFORM set_config('client_min_messages', 'warning', true), set_config('lock_timeout', '2500ms', true);
END $$;

-- Starts a transaction that holds the write lock. Writers take turns until their commit, so numbers become visible in
-- order, a key has one first copy, and there is no order of locks to get wrong.
CREATE PROCEDURE webhook_inbox.begin_write() LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('transaction_isolation') <> 'read committed' THEN
		-- A snapshot from before the lock would miss the previous writer's work.
		COMMIT;
		SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	END IF;
	-- Plans are kept, and one made while the tables were empty must still be right when they are large.
	PERFORM webhook_inbox.be_durable(), set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
		set_config('enable_material', 'off', true), set_config('jit', 'off', true);
	LOCK TABLE webhook_inbox.store IN EXCLUSIVE MODE;
END $$;

CREATE FUNCTION webhook_inbox.add_queues(ids bigint[], inboxes bytea[], upstreams bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO webhook_inbox.queues (id, inbox, upstream) SELECT * FROM unnest(ids, inboxes, upstreams) ON CONFLICT DO NOTHING;
END $$;

-- Keeps the counts in queues true, whatever changes entries.
CREATE FUNCTION webhook_inbox.count_entries() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
	queue_ids bigint[];
	states smallint[];
	changes bigint[];
BEGIN
	IF TG_OP <> 'DELETE' THEN
		SELECT array_agg(queue), array_agg(state), array_agg(n) INTO queue_ids, states, changes
		FROM (SELECT queue, state, count(*) n FROM added GROUP BY 1, 2) c;
	END IF;
	IF TG_OP <> 'INSERT' THEN
		SELECT queue_ids || array_agg(queue), states || array_agg(state), changes || array_agg(-n) INTO queue_ids, states, changes
		FROM (SELECT queue, state, count(*) n FROM removed GROUP BY 1, 2) c;
	END IF;
	UPDATE webhook_inbox.queues q
	SET pending = q.pending + c.pending, delivered = q.delivered + c.delivered, dead = q.dead + c.dead, ignored = q.ignored + c.ignored
	FROM (
		SELECT queue, sum(n * (state = 0)::int) pending, sum(n * (state = 1)::int) delivered,
			sum(n * (state = 2)::int) dead, sum(n * (state = 3)::int) ignored
		FROM unnest(queue_ids, states, changes) u (queue, state, n) GROUP BY queue
	) c
	WHERE q.id = c.queue;
	RETURN NULL;
END $$;

CREATE TRIGGER count_inserts AFTER INSERT ON webhook_inbox.entries REFERENCING NEW TABLE added
	EXECUTE FUNCTION webhook_inbox.count_entries();
CREATE TRIGGER count_updates AFTER UPDATE ON webhook_inbox.entries REFERENCING NEW TABLE added OLD TABLE removed
	EXECUTE FUNCTION webhook_inbox.count_entries();
CREATE TRIGGER count_deletes AFTER DELETE ON webhook_inbox.entries REFERENCING OLD TABLE removed
	EXECUTE FUNCTION webhook_inbox.count_entries();

CREATE VIEW webhook_inbox.terms AS
	SELECT queue, node, token FROM webhook_inbox.leases WHERE token <> 0 AND server_start = pg_postmaster_start_time();

CREATE FUNCTION webhook_inbox.paused_since(name bytea) RETURNS bigint LANGUAGE sql STABLE AS $$
	SELECT since FROM webhook_inbox.pauses WHERE inbox IN (name, '') ORDER BY inbox DESC LIMIT 1
$$;

CREATE FUNCTION webhook_inbox.tell(node bigint, message text) RETURNS void LANGUAGE sql AS $$
	SELECT pg_notify('webhook_inbox_' || node, message)
$$;

-- Has these queues' leaders look at their feeds.
CREATE FUNCTION webhook_inbox.wake(queue_ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	UPDATE webhook_inbox.queues SET revision = revision + 1 WHERE id = ANY (queue_ids);
	PERFORM webhook_inbox.tell(node, 'feed ' || queue) FROM webhook_inbox.terms WHERE queue = ANY (queue_ids);
END $$;

CREATE FUNCTION webhook_inbox.announce(queue_ids bigint[], seqs bigint[], news_kind int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO webhook_inbox.news (token, seq, lane, kind)
	SELECT t.token, u.seq, coalesce((SELECT lane FROM webhook_inbox.events e WHERE e.seq = u.seq), 0), news_kind
	FROM unnest(queue_ids, seqs) u (queue, seq) JOIN webhook_inbox.terms t USING (queue) ORDER BY u.seq;
	PERFORM webhook_inbox.wake(queue_ids);
END $$;

-- Removes those of the events that are in no queue any more.
CREATE FUNCTION webhook_inbox.drop_unqueued(seqs bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	DELETE FROM webhook_inbox.events e
	WHERE seq = ANY (seqs) AND (SELECT true FROM webhook_inbox.entries n WHERE n.seq = e.seq LIMIT 1) IS NULL;
END $$;

CREATE FUNCTION webhook_inbox.last_number() RETURNS bigint LANGUAGE sql AS $$
	SELECT last_value - (NOT is_called)::int FROM webhook_inbox.numbers
$$;
