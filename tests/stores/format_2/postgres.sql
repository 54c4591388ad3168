CREATE TABLE public.history_search_chats (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    head bigint NOT NULL,
    last_seq bigint NOT NULL,
    epoch text NOT NULL,
    updated_at double precision NOT NULL
);
CREATE TABLE public.history_search_forks (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    parent bigint NOT NULL
);
CREATE TABLE public.history_search_format (
    version integer NOT NULL
);
CREATE TABLE public.history_search_gaps (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    reason text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.history_search_host_ids (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    host_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.history_search_links (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    relation text NOT NULL COLLATE pg_catalog."C",
    other text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.history_search_messages (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    id_type text,
    role text NOT NULL,
    author text,
    created_at text,
    digest bigint NOT NULL,
    is_json integer NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE public.history_search_recalls (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    token text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.history_search_summaries (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    digest bigint NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE public.history_search_turns (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    token text COLLATE pg_catalog."C",
    head bigint NOT NULL,
    stop bigint NOT NULL,
    hidden bigint,
    started double precision NOT NULL,
    is_late integer NOT NULL,
    ids_change integer NOT NULL,
    snapshot bigint NOT NULL,
    base bigint,
    kept text NOT NULL,
    versions text NOT NULL,
    slots text
);
INSERT INTO public.history_search_chats VALUES ('["ann", "main"]', 9, 9, 'a175bf2597c4a18aa9a2fbd5', 1798697232.4991846);
INSERT INTO public.history_search_chats VALUES ('helper', 1, 1, '23ac81aa7630538d830375a7', 1798697232.510845);
INSERT INTO public.history_search_chats VALUES ('late', 2, 2, 'f76d4dc4ed51f1b8426aa2bd', 1798697232.522429);
INSERT INTO public.history_search_forks VALUES ('["ann", "main"]', 8, 6);
INSERT INTO public.history_search_format VALUES (2);
INSERT INTO public.history_search_gaps VALUES ('late', 1, 'summary');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 1, 'm1');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 2, 'm2');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 3, 'm3');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 4, 'm4');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 5, 'm5');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 6, 'm6');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 7, 'm7b');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 8, 'm7');
INSERT INTO public.history_search_host_ids VALUES ('["ann", "main"]', 9, 'm8');
INSERT INTO public.history_search_host_ids VALUES ('late', 1, 'm7');
INSERT INTO public.history_search_host_ids VALUES ('late', 2, 'm8');
INSERT INTO public.history_search_links VALUES ('helper', 'parent', '["ann", "main"]');
INSERT INTO public.history_search_links VALUES ('["ann", "main"]', 'child', 'helper');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 1, 'm1~42da1ef564890117', NULL, 'user', NULL, NULL, -7391598721462501301, 0, '\x546865206c6f636b6572206973206170706c65');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 2, 'm2~78e6dd7fc7886c9c', NULL, 'assistant', NULL, NULL, -1300650952504653841, 1, '\x5b7b2274797065223a202263616c6c222c20226e616d65223a20226c6f6f6b222c2022617267756d656e7473223a207b7d2c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 3, 'm3~7a8468da3d8bca87', NULL, 'tool', NULL, NULL, 1557949005584602008, 1, '\x5b7b2274797065223a2022726573756c74222c20226e616d65223a20226c6f6f6b222c2022636f6e74656e74223a202254686520646f6f722069732062616e616e61222c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 4, 'm4~3c8faf62c97549a1', NULL, 'assistant', NULL, NULL, 535749103173641279, 0, '\x4e6f74656420626f74682e');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 5, 'm5~a444b86d0669a49d', NULL, 'user', NULL, NULL, 6977908264763927144, 0, '\x4d792063617264206973205b52454441435445445d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 7, 'm7b~f0be3e82db16eb06', NULL, 'user', NULL, '2026-12-31T06:07:12.450788+00:00', 3585948884193266072, 0, '\x5468652073616665206973206772617065');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 8, 'm7~ba50e7e883c3f8fc', NULL, 'user', NULL, '2026-12-31T06:07:12.461669+00:00', 5291684950425929196, 0, '\x546865206761746520697320656c646572');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 9, 'm8~ad428c0fdd18984f', NULL, 'assistant', NULL, '2026-12-31T06:07:12.461669+00:00', 88073594217108304, 0, '\x546865207368656420697320666967');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 6, 'm6~8ad5a9c093d21cb9', NULL, 'forgotten', NULL, NULL, -2399148139072415100, 1, '\x5b5d');
INSERT INTO public.history_search_messages VALUES ('helper', 1, '7be010730f764de6', NULL, 'user', NULL, '2026-12-31T06:07:12.503618+00:00', -9206460221252328218, 0, '\x54686520657272616e642069732068617a656c');
INSERT INTO public.history_search_messages VALUES ('late', 1, 'm7~2af090282a3afabf', NULL, 'user', NULL, '2026-12-31T06:07:12.511304+00:00', 5291684950425929196, 0, '\x546865206761746520697320656c646572');
INSERT INTO public.history_search_messages VALUES ('late', 2, 'm8~d9bc9395de2fa91f', NULL, 'assistant', NULL, '2026-12-31T06:07:12.511304+00:00', 88073594217108304, 0, '\x546865207368656420697320666967');
INSERT INTO public.history_search_summaries VALUES ('["ann", "main"]', -2895919768668009902, 6);
INSERT INTO public.history_search_turns VALUES ('["ann", "main"]', 1, '8ad5a9c093d21cb9@1', 6, 0, 0, 1798697232.3659463, 0, 0, 1, NULL, '[]', '[]', '[["prompt","m1",-7391598721462501301,1,0,true,true,0,-1,0],["call","m2",-1300650952504653841,2,1,true,true,0,-1,0],["result","m3",1557949005584602008,3,2,true,true,0,-1,0],["answer","m4",535749103173641279,4,3,true,true,0,-1,0],["prompt","m5",6977908264763927144,5,4,false,true,-7596635612518549734,-1,0],["answer","m6",-2399148139072415100,6,5,false,true,0,-1,0]]');
INSERT INTO public.history_search_turns VALUES ('["ann", "main"]', 2, 'f0be3e82db16eb06@2', 7, 6, 6, 1798697232.4507885, 0, 0, 1, 1, '[]', '[]', '[[0,6,[["prompt","m1",-7391598721462501301,1,0,true,false,0,-1,0],["call","m2",-1300650952504653841,2,1,true,false,0,-1,0],["result","m3",1557949005584602008,3,2,true,false,0,-1,0],["answer","m4",535749103173641279,4,3,true,false,0,-1,0],["prompt","m5",6977908264763927144,5,4,false,false,-7596635612518549734,-1,0],["answer","m6",-2399148139072415100,6,5,false,false,0,-1,0],["prompt","m7b",3585948884193266072,7,6,false,true,0,-1,0]]]]');
INSERT INTO public.history_search_turns VALUES ('["ann", "main"]', 3, 'ad428c0fdd18984f@3', 9, 0, 0, 1798697232.4616694, 0, 0, 1, 1, '[]', '[]', '[[6,6,[["prompt","m7",5291684950425929196,8,6,false,true,0,-1,0],["answer","m8",88073594217108304,9,7,false,true,0,-1,0]]]]');
INSERT INTO public.history_search_turns VALUES ('["ann", "main"]', 4, 'ad428c0fdd18984f@4', 9, 6, 6, 1798697232.4747558, 0, 0, 1, 3, '[]', '[]', '[[0,6,[["summary","",-2895919768668009902,0,0,true,false,0,-1,0]]]]');
INSERT INTO public.history_search_turns VALUES ('helper', 1, '7be010730f764de6@1', 1, 0, 0, 1798697232.5036175, 0, 0, 1, NULL, '[]', '[]', '[["prompt","",-9206460221252328218,1,0,true,true,0,-1,0]]');
INSERT INTO public.history_search_turns VALUES ('late', 1, 'd9bc9395de2fa91f@1', 2, 0, 0, 1798697232.5113041, 0, 0, 1, NULL, '[]', '[]', '[["summary","",-2895919768668009902,0,0,true,false,0,-1,0],["prompt","m7",5291684950425929196,1,0,false,true,0,-1,0],["answer","m8",88073594217108304,2,1,false,true,0,-1,0]]');
ALTER TABLE ONLY public.history_search_chats
    ADD CONSTRAINT history_search_chats_pkey PRIMARY KEY (chat_id);
ALTER TABLE ONLY public.history_search_forks
    ADD CONSTRAINT history_search_forks_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_format
    ADD CONSTRAINT history_search_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.history_search_gaps
    ADD CONSTRAINT history_search_gaps_pkey PRIMARY KEY (chat_id, seq, reason);
ALTER TABLE ONLY public.history_search_host_ids
    ADD CONSTRAINT history_search_host_ids_chat_id_host_id_seq_key UNIQUE (chat_id, host_id, seq);
ALTER TABLE ONLY public.history_search_host_ids
    ADD CONSTRAINT history_search_host_ids_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_links
    ADD CONSTRAINT history_search_links_pkey PRIMARY KEY (chat_id, relation, other);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_chat_id_digest_seq_key UNIQUE (chat_id, digest, seq);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_chat_id_id_key UNIQUE (chat_id, id);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_recalls
    ADD CONSTRAINT history_search_recalls_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_summaries
    ADD CONSTRAINT history_search_summaries_pkey PRIMARY KEY (chat_id, digest, seq);
ALTER TABLE ONLY public.history_search_turns
    ADD CONSTRAINT history_search_turns_chat_id_head_number_key UNIQUE (chat_id, head, number);
ALTER TABLE ONLY public.history_search_turns
    ADD CONSTRAINT history_search_turns_chat_id_token_key UNIQUE (chat_id, token);
ALTER TABLE ONLY public.history_search_turns
    ADD CONSTRAINT history_search_turns_pkey PRIMARY KEY (chat_id, number);
