-- Starts a transaction that doesn't need the write lock.
CREATE PROCEDURE webhook_inbox.begin_aside() LANGUAGE plpgsql AS $$
BEGIN
	COMMIT;
	SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
	PERFORM webhook_inbox.be_durable();
END $$;

CREATE FUNCTION webhook_inbox.renew(me bigint, lease interval) RETURNS void LANGUAGE sql AS $$
	INSERT INTO webhook_inbox.nodes AS n (id, expires) VALUES (me, clock_timestamp() + lease)
	ON CONFLICT (id) DO UPDATE SET expires = greatest(n.expires, excluded.expires)
$$;

-- Renews a node's leases, gives up those that it has no use for, and describes the cluster.
CREATE PROCEDURE webhook_inbox.heartbeat(me bigint, lease interval, wanted bigint[], unused bigint[], INOUT cluster json DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_aside();
	PERFORM webhook_inbox.renew(me, lease);
	UPDATE webhook_inbox.nodes SET wants = wanted WHERE id = me AND wants <> wanted;
	-- By token, since a term may have begun while this call was on its way.
	DELETE FROM webhook_inbox.leases WHERE node = me AND token = ANY (unused) AND queue <> ALL (wanted);

	SELECT json_build_object(
		'id', id,
		'version', version,
		'asked', EXISTS (SELECT FROM webhook_inbox.questions WHERE leader = me AND stage = 0),
		'nodes', (
			SELECT json_agg(json_build_object(
				'id', n.id, 'wants', wants, 'fresh', expires > clock_timestamp() + lease * 0.75
			)) FROM webhook_inbox.nodes n WHERE expires > clock_timestamp()
		),
		'leases', (
			SELECT json_object_agg(l.queue, json_build_object(
				'node', l.node, 'token', l.token, 'valid', t.token IS NOT NULL, 'revision', q.revision
			))
			FROM webhook_inbox.leases l
			JOIN webhook_inbox.nodes n ON n.id = l.node AND n.expires > clock_timestamp()
			JOIN webhook_inbox.queues q ON q.id = l.queue
			LEFT JOIN webhook_inbox.terms t ON t.queue = l.queue
		)
	) INTO cluster FROM webhook_inbox.store;
	COMMIT;
END $$;

-- Begins a term, unless another live node has the queue. Under the write lock, so that the old term's outcomes are
-- either committed before the new feed begins, or refused.
CREATE PROCEDURE webhook_inbox.acquire(
	me bigint, lease interval, queue_id bigint, inbox bytea, upstream bytea, fence bigint, INOUT won boolean DEFAULT false
) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	PERFORM webhook_inbox.renew(me, lease), webhook_inbox.add_queues(ARRAY[queue_id], ARRAY[inbox], ARRAY[upstream]);
	DELETE FROM webhook_inbox.nodes WHERE expires < clock_timestamp();
	INSERT INTO webhook_inbox.leases AS l VALUES (queue_id, me, fence, pg_postmaster_start_time())
	ON CONFLICT (queue) DO UPDATE SET token = excluded.token, server_start = excluded.server_start WHERE l.node = me;
	won := FOUND;
	DELETE FROM webhook_inbox.news w WHERE NOT EXISTS (SELECT FROM webhook_inbox.terms t WHERE t.token = w.token);
	COMMIT;
END $$;

-- Ends a term, and keeps the queue for the heir if that is a node.
CREATE PROCEDURE webhook_inbox.release(queue_id bigint, fence bigint, heir bigint) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	UPDATE webhook_inbox.leases SET node = heir, token = 0
	WHERE queue = queue_id AND token = fence AND EXISTS (SELECT FROM webhook_inbox.nodes WHERE id = heir);
	DELETE FROM webhook_inbox.leases WHERE queue = queue_id AND token = fence;
	PERFORM webhook_inbox.tell(id, 'leases') FROM webhook_inbox.nodes WHERE queue_id = ANY (wants);
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.leave(me bigint) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	DELETE FROM webhook_inbox.nodes WHERE id = me;
	PERFORM webhook_inbox.tell(id, 'leases') FROM webhook_inbox.nodes;
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.claim(key uuid, ttl interval, INOUT won boolean DEFAULT false) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_write();
	INSERT INTO webhook_inbox.claims AS c VALUES (key, clock_timestamp() + ttl)
	ON CONFLICT (hash) DO UPDATE SET expires = excluded.expires WHERE c.expires <= clock_timestamp();
	won := FOUND;
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.ask(
	question_id bigint, me bigint, queue_id bigint, question bytea, patience interval, INOUT asked bigint DEFAULT NULL
) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_aside();
	INSERT INTO webhook_inbox.questions (id, asker, leader, queue, expires, text)
	SELECT question_id, me, t.node, queue_id, clock_timestamp() + patience, question
	FROM webhook_inbox.terms t JOIN webhook_inbox.nodes n ON n.id = t.node WHERE t.queue = queue_id AND n.expires > clock_timestamp()
	RETURNING leader INTO asked;
	PERFORM webhook_inbox.tell(asked, 'question') WHERE asked IS NOT NULL;
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.take_questions(
	me bigint, INOUT ids bigint[] DEFAULT NULL, INOUT queue_ids bigint[] DEFAULT NULL,
	INOUT patiences interval[] DEFAULT NULL, INOUT texts bytea[] DEFAULT NULL
) LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_aside();
	WITH taken AS (UPDATE webhook_inbox.questions SET stage = 1 WHERE leader = me AND stage = 0 RETURNING *)
	SELECT array_agg(id), array_agg(queue), array_agg(expires - clock_timestamp()), array_agg(text)
	INTO ids, queue_ids, patiences, texts FROM taken;
	COMMIT;
END $$;

CREATE PROCEDURE webhook_inbox.answer(question_id bigint, ending int, answer bytea) LANGUAGE plpgsql AS $$
DECLARE
	node bigint;
BEGIN
	CALL webhook_inbox.begin_aside();
	UPDATE webhook_inbox.questions SET stage = ending, text = answer WHERE id = question_id RETURNING asker INTO node;
	PERFORM webhook_inbox.tell(node, 'answer ' || question_id) WHERE node IS NOT NULL;
	COMMIT;
END $$;

-- Removes and returns an answer. The ending is 0 while one may still come, and null when none will.
CREATE PROCEDURE webhook_inbox.collect(question_id bigint, INOUT ending int DEFAULT NULL, INOUT answer bytea DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	CALL webhook_inbox.begin_aside();
	DELETE FROM webhook_inbox.questions WHERE id = question_id AND stage >= 2 RETURNING stage, text INTO ending, answer;
	IF NOT FOUND THEN
		SELECT 0 INTO ending FROM webhook_inbox.questions q JOIN webhook_inbox.nodes n ON n.id = q.leader
		WHERE q.id = question_id AND n.expires > clock_timestamp();
	END IF;
	COMMIT;
END $$;
