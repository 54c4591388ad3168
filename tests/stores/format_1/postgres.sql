SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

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

INSERT INTO public.history_search_chats VALUES ('tree', 7, 7, 'ceb38ffb4479e80c6c733a44', 1798181982.0848792);
INSERT INTO public.history_search_chats VALUES ('6e756c002068616c66eda0bd20d081d0b620f09f9880', 1, 1, '382c506a737aa4a47ec26e48', 1798181982.1034875);
INSERT INTO public.history_search_chats VALUES ('7', 2, 2, 'a557a35619b1a54e88d368aa', 1798181982.1241431);
INSERT INTO public.history_search_chats VALUES ('hosted', 1, 1, 'd8cb9343564914073545183e', 1798181982.1459453);
INSERT INTO public.history_search_chats VALUES ('recorded', 8, 8, 'e746b3979048b9cec4536aa3', 1798181982.1836307);

INSERT INTO public.history_search_forks VALUES ('tree', 3, 0);
INSERT INTO public.history_search_forks VALUES ('tree', 4, 1);

INSERT INTO public.history_search_format VALUES (1);

INSERT INTO public.history_search_messages VALUES ('tree', 1, 'm1', NULL, 'user', 'Ann', '2026-03-01T09:00:00+00:00', 8743524150916754347, 0, '\x53746167696e672069732031302e302e302e35');
INSERT INTO public.history_search_messages VALUES ('tree', 2, 'm2b', NULL, 'assistant', NULL, NULL, -709410869023389665, 1, '\x5b7b2274797065223a202274657874222c202274657874223a2022d094d0bed0b3d0bed0b2d0bed18020d0bfd0bed0b4d0bfd0b8d181d0b0d0bd2e227d2c207b2274797065223a202274657874222c202274657874223a2022d0a1d187d191d18220d0bed0bfd0bbd0b0d187d0b5d0bd2e227d5d');
INSERT INTO public.history_search_messages VALUES ('tree', 3, 'root', NULL, 'user', NULL, NULL, -4905227430865920299, 0, '\x41206672657368207374617274');
INSERT INTO public.history_search_messages VALUES ('tree', 4, '2', 'int', 'assistant', NULL, NULL, -3467449361843488339, 1, '\x5b7b2274797065223a2022726561736f6e696e67222c202274657874223a202250696e672069742e227d2c207b2274797065223a202274657874222c202274657874223a2022436865636b696e672e227d2c207b2274797065223a202263616c6c222c20226e616d65223a202270696e67222c2022617267756d656e7473223a207b22686f7374223a202231302e302e302e35227d2c202263616c6c5f6964223a20226331227d5d');
INSERT INTO public.history_search_messages VALUES ('tree', 5, '00000000-0000-4000-8000-000000000003', 'uuid', 'tool', NULL, '2026-03-01T12:00:01.250000+03:00', -3994981913220280170, 1, '\x5b7b2274797065223a2022726573756c74222c20226e616d65223a202270696e67222c2022636f6e74656e74223a207b226c6f7374223a20312e352c2022776879223a205b2274696d656f7574222c206e756c6c5d7d2c202263616c6c5f6964223a20226331222c202269735f6572726f72223a20747275657d2c207b2274797065223a20226174746163686d656e74222c20226d656469615f74797065223a2022746578742f706c61696e222c20226e616d65223a202274726163652e747874222c202274657874223a2022686f70206761746577617937227d2c207b2274797065223a20226174746163686d656e74222c20226d656469615f74797065223a2022696d6167652f706e67227d5d');
INSERT INTO public.history_search_messages VALUES ('tree', 7, 'm5', NULL, 'assistant', NULL, NULL, 7459385952159243420, 0, '\x446f6e652e');
INSERT INTO public.history_search_messages VALUES ('tree', 6, 'm4', NULL, 'forgotten', NULL, NULL, -982779793336707011, 1, '\x5b5d');
INSERT INTO public.history_search_messages VALUES ('6e756c002068616c66eda0bd20d081d0b620f09f9880', 1, '6e756c002068616c66eda0bd20d081d0b620f09f9880', NULL, 'user', '6e756c002068616c66eda0bd20d081d0b620f09f9880', NULL, -8336407177380272019, 0, '\x6e756c002068616c66eda0bd20d081d0b620f09f9880');
INSERT INTO public.history_search_messages VALUES ('7', 1, '0', 'int', 'user', NULL, NULL, -4132245207047264737, 0, '\x');
INSERT INTO public.history_search_messages VALUES ('7', 2, '1', 'int', 'user', NULL, NULL, 8494509315930201790, 1, '\x5b7b2274797065223a2022726573756c74222c20226e616d65223a20226e756c5c75303030302068616c66eda0bd20d081d0b620f09f9880222c2022636f6e74656e74223a207b226e756c5c75303030302068616c66eda0bd20d081d0b620f09f9880223a20226e756c5c75303030302068616c66eda0bd20d081d0b620f09f9880227d7d5d');
INSERT INTO public.history_search_messages VALUES ('hosted', 1, 'h1~73146ff3a38fcae2', NULL, 'user', NULL, NULL, -2462181550298500902, 1, '\x5b7b2274797065223a202274657874222c202274657874223a2022205265616420746869732e20227d2c207b2274797065223a20226174746163686d656e74222c20226d656469615f74797065223a2022746578742f706c61696e222c20226e616d65223a2022706c616e2e747874222c202274657874223a202253746570206f6e65227d5d');
INSERT INTO public.history_search_messages VALUES ('recorded', 1, 'e206d439adbe629d', NULL, 'user', NULL, NULL, -6912677083727038502, 0, '\x5768657265206973207468652077616c7275733f');
INSERT INTO public.history_search_messages VALUES ('recorded', 2, '91f8ec353165494f', NULL, 'assistant', NULL, NULL, -9061688900001211280, 1, '\x5b7b2274797065223a202263616c6c222c20226e616d65223a2022726f6f6d73222c2022617267756d656e7473223a207b227a6f6f223a2022d0a1d0b5d0b2d0b5d180222c2022666c6f6f72223a20327d2c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('recorded', 3, '637bcea958cd8e1d', NULL, 'tool', NULL, NULL, -7249024860594409861, 1, '\x5b7b2274797065223a2022726573756c74222c20226e616d65223a2022726f6f6d73222c2022636f6e74656e74223a202277616c7275733a20726f6f6d203132222c202263616c6c5f6964223a202263616c6c5f31227d5d');
INSERT INTO public.history_search_messages VALUES ('recorded', 4, '1c8bafea1ee294bb', NULL, 'assistant', NULL, NULL, 6818237593883695359, 0, '\x496e20726f6f6d2031322e');
INSERT INTO public.history_search_messages VALUES ('recorded', 6, '6a3f0cc93b21de8a', NULL, 'assistant', NULL, NULL, -3592386574721779675, 0, '\x492077696c6c206e6f74207265706561742069742e');
INSERT INTO public.history_search_messages VALUES ('recorded', 5, '9793cf9e940d0004', NULL, 'forgotten', NULL, NULL, -2677023630884946620, 1, '\x5b5d');
INSERT INTO public.history_search_messages VALUES ('recorded', 7, 'cbf45c81573ff326', NULL, 'user', NULL, NULL, -1464536120934951588, 0, '\x416e64207468652070656e6775696e3f');
INSERT INTO public.history_search_messages VALUES ('recorded', 8, '3d0d4b0e1de5b5f0', NULL, 'assistant', NULL, NULL, -6850010525347170241, 0, '\x496e2074686520706f6f6c2e');

INSERT INTO public.history_search_summaries VALUES ('recorded', -4604481248180704916, 6);

INSERT INTO public.history_search_views VALUES ('tree', 1, 2, 2, '[0,[1,[1]]]');
INSERT INTO public.history_search_views VALUES ('tree', 2, 4, 2, '[]');
INSERT INTO public.history_search_views VALUES ('tree', 3, 6, 4, '[]');
INSERT INTO public.history_search_views VALUES ('6e756c002068616c66eda0bd20d081d0b620f09f9880', 1, 1, 1, '[]');
INSERT INTO public.history_search_views VALUES ('7', 1, 2, 2, '[]');
INSERT INTO public.history_search_views VALUES ('recorded', 1, 8, 6, '[]');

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
