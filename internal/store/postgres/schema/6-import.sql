-- Sets numbers aside for those of another store, up to its last, that have none yet. A database that has never had an
-- event takes the other store's id with its numbers, so that every event keeps its Inbox-Id.
CREATE PROCEDURE webhook_inbox.reserve(source_id text, source_last bigint) LANGUAGE plpgsql AS $$
DECLARE
	ours bigint;
	known bigint;
BEGIN
	CALL webhook_inbox.begin_write();
	ours := webhook_inbox.last_number();
	SELECT coalesce(max(last), 0) INTO known FROM webhook_inbox.imports WHERE source = source_id;
	IF source_last > known THEN
		INSERT INTO webhook_inbox.imports VALUES (source_id, source_last, known + 1, ours - known, known);
		UPDATE webhook_inbox.store SET id = source_id WHERE ours = 0;
		PERFORM setval('webhook_inbox.numbers', ours + source_last - known);
		PERFORM webhook_inbox.tell(id, 'leases') FROM webhook_inbox.nodes;
	END IF;
	COMMIT;
END $$;

-- Adds keys, of which the later copy wins. It returns the numbers whose key this store has also had from elsewhere.
CREATE PROCEDURE webhook_inbox.import_keys(
	source_id text, hashes uuid[], seqs bigint[], received_at bigint[], INOUT twice bigint[] DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
	foreign_hashes uuid[];
BEGIN
	CALL webhook_inbox.begin_write();
	SELECT array_agg(u.seq), coalesce(array_agg(hash), '{}') INTO twice, foreign_hashes
	FROM unnest(hashes, seqs) u (hash, seq) JOIN webhook_inbox.keys k USING (hash)
	WHERE NOT EXISTS (SELECT FROM webhook_inbox.imports WHERE source = source_id AND k.seq - shift BETWEEN first AND last);

	INSERT INTO webhook_inbox.keys AS k
	SELECT DISTINCT ON (hash) * FROM unnest(hashes, seqs, received_at) u (hash, seq, received)
	WHERE hash <> ALL (foreign_hashes) ORDER BY hash, received DESC
	ON CONFLICT (hash) DO UPDATE SET seq = excluded.seq, received = excluded.received WHERE k.received < excluded.received;
	COMMIT;
END $$;

-- Adds the events of a run from one mark to the next, unless the mark has moved.
CREATE PROCEDURE webhook_inbox.import_events(
	source_id text, run_last bigint, old_mark bigint, new_mark bigint,
	queue_ids bigint[], inboxes bytea[], upstreams bytea[], seqs bigint[], repeat_counts int[],
	received_at bigint[], stated_at bigint[], lanes bigint[], id_hashes int[], type_hashes int[], receipts boolean[],
	heads bytea[], bodies bytea[], entry_rows jsonb, INOUT added boolean DEFAULT false
) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	UPDATE webhook_inbox.imports SET copied = new_mark WHERE source = source_id AND last = run_last AND copied = old_mark;
	added := FOUND;
	IF added AND cardinality(seqs) > 0 THEN
		PERFORM webhook_inbox.add_queues(queue_ids, inboxes, upstreams);
		INSERT INTO webhook_inbox.events (seq, repeats, received, stated, lane, id_hash, type_hash, receipt, head, body)
		SELECT * FROM unnest(seqs, repeat_counts, received_at, stated_at, lanes, id_hashes, type_hashes, receipts, heads, bodies);
		WITH put AS (
			INSERT INTO webhook_inbox.entries
			SELECT seq, queue, since, state, progress, decode(reason, 'base64'), history FROM jsonb_to_recordset(entry_rows)
				r (seq bigint, queue bigint, since bigint, state smallint, progress jsonb, reason text, history jsonb)
			RETURNING *
		)
		SELECT array_agg(queue), array_agg(seq) INTO queue_ids, seqs FROM put WHERE state = 0;
		-- A leader's feed may be past these numbers already.
		PERFORM webhook_inbox.announce(queue_ids, seqs, 0);
	END IF;
	COMMIT;
END $$;
