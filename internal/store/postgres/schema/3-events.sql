-- Commits a node's group: the outcomes of its terms, and then its arrivals.
CREATE PROCEDURE webhook_inbox.commit_group(
	me bigint, tokens bigint[], outcomes jsonb, most_attempts int,
	queue_ids bigint[], inboxes bytea[], upstreams bytea[],
	-- One element for each arrival. It is a repeat if its key's first copy came after its horizon.
	hashes uuid[], horizons bigint[],
	received_at bigint[], stated_at bigint[], lanes bigint[], id_hashes int[], type_hashes int[], receipts boolean[],
	heads bytea[], bodies bytea[],
	-- One element for each entry.
	entry_arrivals int[], entry_queues bigint[], entry_states smallint[],
	-- The tokens whose outcomes were accepted, and each arrival's number, which is negated for a repeat.
	INOUT valid bigint[] DEFAULT '{}', INOUT seqs bigint[] DEFAULT '{}'
) LANGUAGE plpgsql AS $$
DECLARE
	last bigint;
	first_copy bigint;
	joined record;
BEGIN
	CALL webhook_inbox.begin_write();

	IF cardinality(tokens) > 0 THEN
		valid := ARRAY(SELECT token FROM webhook_inbox.terms WHERE token = ANY (tokens));
		UPDATE webhook_inbox.entries n SET
			state = o.state,
			progress = o.progress,
			since = CASE WHEN o.state = 0 THEN n.since ELSE o.since END,
			reason = decode(o.reason, 'base64'),
			history = CASE
				WHEN o.attempt IS NULL OR o.attempt = n.history -> -1 THEN n.history
				WHEN jsonb_array_length(n.history) >= most_attempts THEN (n.history - 1) || o.attempt
				ELSE coalesce(n.history, '[]') || o.attempt
			END
		FROM jsonb_to_recordset(outcomes)
			o (token bigint, queue bigint, seq bigint, state smallint, since bigint, progress jsonb, reason text, attempt jsonb)
		-- Written so that the partial index can't be chosen, and then be scanned from its start for each outcome.
		WHERE n.seq = o.seq AND n.queue = o.queue AND n.state + 0 = 0 AND o.token = ANY (valid);
	END IF;

	IF cardinality(hashes) > 0 THEN
		last := webhook_inbox.last_number();
		FOR i IN 1 .. cardinality(hashes) LOOP
			IF hashes[i] <> '00000000000000000000000000000000' THEN
				-- A conflict locks the row, which is a write. So a repeat's answer also waits for a flush and the standby,
				-- and with that for its first copy, which an interrupted commit may have left on this server alone.
				INSERT INTO webhook_inbox.keys AS k VALUES (hashes[i], last + 1, received_at[i])
				ON CONFLICT (hash) DO UPDATE SET seq = excluded.seq, received = excluded.received WHERE k.received <= horizons[i];
				IF NOT FOUND THEN
					SELECT seq INTO first_copy FROM webhook_inbox.keys WHERE hash = hashes[i];
					seqs[i] := -first_copy;
					CONTINUE;
				END IF;
			END IF;
			last := last + 1;
			seqs[i] := last;
		END LOOP;
		PERFORM setval('webhook_inbox.numbers', last), webhook_inbox.add_queues(queue_ids, inboxes, upstreams);

		INSERT INTO webhook_inbox.events (seq, received, stated, lane, id_hash, type_hash, receipt, head, body)
		SELECT * FROM unnest(seqs, received_at, stated_at, lanes, id_hashes, type_hashes, receipts, heads, bodies) u (seq) WHERE seq > 0;

		INSERT INTO webhook_inbox.entries (seq, queue, since, state)
		SELECT seqs[i], queue, received_at[i], state
		FROM unnest(entry_arrivals, entry_queues, entry_states) u (i, queue, state) WHERE seqs[i] > 0;

		FOR joined IN
			SELECT queue, max(received_at[i]) latest FROM unnest(entry_arrivals, entry_queues) u (i, queue) WHERE seqs[i] > 0 GROUP BY queue
		LOOP
			UPDATE webhook_inbox.queues SET last_received = greatest(last_received, joined.latest), revision = revision + 1
			WHERE id = joined.queue;
			PERFORM webhook_inbox.tell(node, 'feed ' || queue) FROM webhook_inbox.terms WHERE queue = joined.queue AND node <> me;
		END LOOP;

		IF 0 > ANY (seqs) THEN
			UPDATE webhook_inbox.events e SET repeats = least(repeats + r.n, 2e9)
			FROM (SELECT -seq seq, count(*) n FROM unnest(seqs) seq WHERE seq < 0 GROUP BY 1) r WHERE e.seq = r.seq;
		END IF;
	END IF;
	COMMIT;
END $$;

-- Returns a term's next page, all from one snapshot. The first row says whether the queue is paused, and is missing if
-- the term is over. News comes next and, once there is no more of it, the pending events after those already fed.
CREATE FUNCTION webhook_inbox.feed(queue_id bigint, fence bigint, after_seq bigint, after_news bigint, most int)
RETURNS TABLE (news_id bigint, kind smallint, seq bigint, since bigint, progress jsonb, lane bigint, receipt boolean, stated bigint, size int)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET enable_material = off SET jit = off
AS $$
BEGIN
	SELECT CASE WHEN webhook_inbox.paused_since(q.inbox) IS NULL THEN 4 ELSE 3 END INTO kind
	FROM webhook_inbox.terms t JOIN webhook_inbox.queues q ON q.id = t.queue WHERE t.queue = queue_id AND t.token = fence;
	IF NOT FOUND THEN
		RETURN;
	END IF;
	RETURN NEXT;

	RETURN QUERY
	SELECT w.id, w.kind, w.seq, n.since, n.progress, w.lane, e.receipt, e.stated, octet_length(e.body)
	FROM webhook_inbox.news w
	LEFT JOIN webhook_inbox.entries n ON n.seq = w.seq AND n.queue = queue_id AND n.state + 0 = 0
	LEFT JOIN webhook_inbox.events e ON e.seq = w.seq
	WHERE w.token = fence AND w.id > after_news ORDER BY w.id LIMIT most;
	IF FOUND THEN
		RETURN;
	END IF;

	RETURN QUERY
	SELECT NULL::bigint, 0::smallint, n.seq, n.since, n.progress, e.*
	FROM (
		-- Compared as rows, which only entries_pending can serve without a sort.
		SELECT * FROM webhook_inbox.entries p
		WHERE p.state = 0 AND (p.queue, p.seq) > (queue_id, after_seq) AND p.queue <= queue_id ORDER BY p.queue, p.seq LIMIT most
	) n,
	LATERAL (SELECT v.lane, v.receipt, v.stated, octet_length(v.body) FROM webhook_inbox.events v WHERE v.seq = n.seq LIMIT 1) e
	ORDER BY n.queue, n.seq;
END $$;

CREATE FUNCTION webhook_inbox.read(seqs bigint[], limits bigint[]) RETURNS TABLE (place bigint, head bytea, size int, body bytea)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
	RETURN QUERY
	SELECT u.i - 1, e.head, octet_length(e.body), CASE WHEN octet_length(e.body) <= u.most THEN e.body END
	FROM unnest(seqs, limits) WITH ORDINALITY u (seq, most, i),
	LATERAL (SELECT v.head, v.body FROM webhook_inbox.events v WHERE v.seq = u.seq LIMIT 1) e;
END $$;

CREATE PROCEDURE webhook_inbox.expire_entries(queue_id bigint, cutoff bigint, most int, INOUT removed int DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
	seqs bigint[];
BEGIN
	CALL webhook_inbox.begin_write();
	WITH gone AS (
		DELETE FROM webhook_inbox.entries WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM webhook_inbox.entries WHERE state IN (1, 3) AND queue = queue_id AND since <= cutoff ORDER BY since LIMIT most
		)) RETURNING seq
	)
	SELECT array_agg(seq), count(*) INTO seqs, removed FROM gone;
	PERFORM webhook_inbox.drop_unqueued(seqs);
	COMMIT;
END $$;

-- Notes how long these queues' inboxes remember keys, and removes keys that are older than any inbox wants.
CREATE PROCEDURE webhook_inbox.expire_keys(queue_ids bigint[], remembers bigint[], moment bigint, most int, INOUT removed int DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
	cutoff bigint;
BEGIN
	CALL webhook_inbox.begin_write();
	UPDATE webhook_inbox.queues q SET remember = u.remember FROM unnest(queue_ids, remembers) u (id, remember)
	WHERE q.id = u.id AND q.remember IS DISTINCT FROM u.remember;
	SELECT moment - max(remember) INTO cutoff FROM webhook_inbox.queues HAVING count(remember) = count(*);
	DELETE FROM webhook_inbox.keys WHERE ctid = ANY (ARRAY(
		SELECT ctid FROM webhook_inbox.keys WHERE received <= cutoff ORDER BY received LIMIT most
	));
	GET DIAGNOSTICS removed = ROW_COUNT;

	DELETE FROM webhook_inbox.claims WHERE expires < clock_timestamp();
	DELETE FROM webhook_inbox.questions WHERE id IN (
		SELECT id FROM webhook_inbox.questions WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED
	);
	COMMIT;
END $$;
