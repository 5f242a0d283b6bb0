-- Applies an action of store.Action. Each element of the arrays names an entry, the state in which it was found, and
-- a queue that is to hold it afterwards. It is passed over if the state has changed, or that queue has got the event.
CREATE PROCEDURE webhook_inbox.change(
	action int, seqs bigint[], from_queues bigint[], states smallint[], to_queues bigint[], moment bigint, skip_reason bytea,
	queue_ids bigint[], inboxes bytea[], upstreams bytea[], INOUT changed int DEFAULT 0
) LANGUAGE plpgsql AS $$
DECLARE
	taken webhook_inbox.entries[];
	placed webhook_inbox.entries[];
BEGIN
	CALL webhook_inbox.begin_write();
	SELECT array_agg(n) FILTER (WHERE nth = 1), array_agg(successor) INTO taken, placed FROM (
		SELECT n, row_number() OVER (PARTITION BY n.seq, n.queue) nth, CASE action
			WHEN 0 THEN -- replay
				(n.seq, target, moment, 0, jsonb_strip_nulls(jsonb_build_object('calls', n.progress -> 'calls')), NULL, n.history)::webhook_inbox.entries
			WHEN 2 THEN -- skip
				(n.seq, target, moment, 2, n.progress - 'batch', skip_reason, n.history)::webhook_inbox.entries
			WHEN 4 THEN -- move
				(n.seq, target, n.since, n.state, n.progress - 'batch', n.reason, n.history)::webhook_inbox.entries
		END successor
		FROM unnest(seqs, from_queues, states, to_queues) u (seq, queue, state, target)
		JOIN webhook_inbox.entries n ON n.seq = u.seq AND n.queue = u.queue AND n.state + 0 = u.state
		WHERE target = n.queue OR (SELECT true FROM webhook_inbox.entries o WHERE o.seq = n.seq AND o.queue = target) IS NULL
	) plan;
	changed := coalesce(cardinality(taken), 0);

	IF action = 1 THEN -- retry
		UPDATE webhook_inbox.entries n SET progress = n.progress - 'not_before'
		FROM unnest(taken) t WHERE n.seq = t.seq AND n.queue = t.queue AND n.progress ? 'not_before';
		PERFORM webhook_inbox.announce(array_agg(queue), array_agg(seq), 2) FROM unnest(taken);
	ELSE
		DELETE FROM webhook_inbox.entries n USING unnest(taken) t WHERE n.seq = t.seq AND n.queue = t.queue;
		PERFORM webhook_inbox.announce(array_agg(queue), array_agg(seq), 1) FROM unnest(taken) WHERE state = 0;
		IF action = 3 THEN -- discard
			PERFORM webhook_inbox.drop_unqueued(seqs);
		ELSE
			PERFORM webhook_inbox.add_queues(queue_ids, inboxes, upstreams);
			INSERT INTO webhook_inbox.entries SELECT * FROM unnest(placed);
			PERFORM webhook_inbox.announce(array_agg(queue), array_agg(seq), 0) FROM unnest(placed) WHERE state = 0;
		END IF;
	END IF;
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.set_paused(name bytea, pause boolean, moment bigint) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	IF name = '' THEN
		DELETE FROM webhook_inbox.pauses WHERE since IS NULL OR NOT pause;
	END IF;
	INSERT INTO webhook_inbox.pauses VALUES (name, CASE WHEN pause THEN coalesce(webhook_inbox.paused_since(name), moment) END)
	ON CONFLICT (inbox) DO UPDATE SET since = excluded.since;
	PERFORM webhook_inbox.wake(array_agg(id)) FROM webhook_inbox.queues WHERE name IN (inbox, '');
	COMMIT;
END $$;
