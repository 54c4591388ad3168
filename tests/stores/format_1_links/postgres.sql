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
CREATE TABLE public.history_search_summaries (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    digest bigint NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE public.history_search_views (
    chat_id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    head bigint NOT NULL,
    stop bigint NOT NULL,
    kept text NOT NULL
);
INSERT INTO public.history_search_chats VALUES ('["ann", "main"]', 9, 9, '9bdbd5fcdf0fa925bdc1615b', 1798697229.0993829);
INSERT INTO public.history_search_chats VALUES ('helper', 1, 1, 'c5ef7d0b1b1ecd83b0434b87', 1798697229.109088);
INSERT INTO public.history_search_chats VALUES ('late', 2, 2, 'aa9133e9c63c37fb257767b5', 1798697229.126631);
INSERT INTO public.history_search_forks VALUES ('["ann", "main"]', 8, 6);
INSERT INTO public.history_search_format VALUES (1);
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 1, 'm1~5a87f1046bf36a8f', NULL, 'user', NULL, NULL, -7391598721462501301, 0, '\x546865206c6f636b6572206973206170706c65');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 2, 'm2~9fdd4bfa22642d00', NULL, 'assistant', NULL, NULL, -1300650952504653841, 1, '\x5b7b2274797065223a202263616c6c222c20226e616d65223a20226c6f6f6b222c2022617267756d656e7473223a207b7d2c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 3, 'm3~4769e4d76e58a64c', NULL, 'tool', NULL, NULL, 1557949005584602008, 1, '\x5b7b2274797065223a2022726573756c74222c20226e616d65223a20226c6f6f6b222c2022636f6e74656e74223a202254686520646f6f722069732062616e616e61222c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 4, 'm4~287050ea906b5e89', NULL, 'assistant', NULL, NULL, 535749103173641279, 0, '\x4e6f74656420626f74682e');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 5, 'm5~ec93e0976a8490b4', NULL, 'user', NULL, NULL, 6977908264763927144, 0, '\x4d792063617264206973205b52454441435445445d');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 7, 'm7b~d1f1a63a33329577', NULL, 'user', NULL, '2026-12-31T06:07:09.031710+00:00', 3585948884193266072, 0, '\x5468652073616665206973206772617065');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 8, 'm7~aac8bf44d021cea6', NULL, 'user', NULL, '2026-12-31T06:07:09.048898+00:00', 5291684950425929196, 0, '\x546865206761746520697320656c646572');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 9, 'm8~465be517b7baf13a', NULL, 'assistant', NULL, '2026-12-31T06:07:09.048898+00:00', 88073594217108304, 0, '\x546865207368656420697320666967');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', 6, 'm6~7746bb7dacbc75dc', NULL, 'forgotten', NULL, NULL, -2399148139072415100, 1, '\x5b5d');
INSERT INTO public.history_search_messages VALUES ('helper', 1, '15c4255d733d8cb4', NULL, 'user', NULL, '2026-12-31T06:07:09.099918+00:00', -9206460221252328218, 0, '\x54686520657272616e642069732068617a656c');
INSERT INTO public.history_search_messages VALUES ('helper', -5090364178502073628, '<["ann", "main"]', NULL, 'link', NULL, NULL, 0, 0, '\x');
INSERT INTO public.history_search_messages VALUES ('["ann", "main"]', -5928881032022203456, '>helper', NULL, 'link', NULL, NULL, 0, 0, '\x');
INSERT INTO public.history_search_messages VALUES ('late', 1, 'm7~68264b034ace1dda', NULL, 'user', NULL, '2026-12-31T06:07:09.114084+00:00', 5291684950425929196, 0, '\x546865206761746520697320656c646572');
INSERT INTO public.history_search_messages VALUES ('late', 2, 'm8~6031963276c3c3bd', NULL, 'assistant', NULL, '2026-12-31T06:07:09.114084+00:00', 88073594217108304, 0, '\x546865207368656420697320666967');
INSERT INTO public.history_search_summaries VALUES ('["ann", "main"]', -2895919768668009902, 6);
INSERT INTO public.history_search_summaries VALUES ('late', 0, 1);
INSERT INTO public.history_search_views VALUES ('["ann", "main"]', 1, 7, 6, '[]');
INSERT INTO public.history_search_views VALUES ('["ann", "main"]', 2, 9, 6, '[]');
ALTER TABLE ONLY public.history_search_chats
    ADD CONSTRAINT history_search_chats_pkey PRIMARY KEY (chat_id);
ALTER TABLE ONLY public.history_search_forks
    ADD CONSTRAINT history_search_forks_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_format
    ADD CONSTRAINT history_search_format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_chat_id_digest_seq_key UNIQUE (chat_id, digest, seq);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_chat_id_id_key UNIQUE (chat_id, id);
ALTER TABLE ONLY public.history_search_messages
    ADD CONSTRAINT history_search_messages_pkey PRIMARY KEY (chat_id, seq);
ALTER TABLE ONLY public.history_search_summaries
    ADD CONSTRAINT history_search_summaries_pkey PRIMARY KEY (chat_id, digest, seq);
ALTER TABLE ONLY public.history_search_views
    ADD CONSTRAINT history_search_views_pkey PRIMARY KEY (chat_id, number);
