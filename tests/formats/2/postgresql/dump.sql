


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


CREATE FUNCTION public.memdesk_announce() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    changed text := coalesce(NEW.id, OLD.id);
    audience text := CASE
        WHEN 'team' IN (OLD.visibility, NEW.visibility) THEN NULL ELSE coalesce(NEW.owner, OLD.owner) END;
    tick bigint;
BEGIN
    UPDATE memdesk_clock SET position = position + 1 RETURNING position INTO STRICT tick;
    DELETE FROM memdesk_feed WHERE id = changed AND reader IS NOT DISTINCT FROM audience;
    INSERT INTO memdesk_feed (id, position, reader) VALUES (changed, tick, audience);
    RETURN NULL;
END $$;


ALTER FUNCTION public.memdesk_announce() OWNER TO memdesk_admin;


CREATE FUNCTION public.memdesk_stamp() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        NEW.owner := session_user;
        NEW.author := session_user;
        RETURN NEW;
    END IF;
    IF NEW.id <> OLD.id OR (NEW.owner <> OLD.owner AND row_security_active(TG_RELID)) THEN
        RAISE 'Record % keeps its id and its owner. Store a copy instead.', OLD.id USING ERRCODE = 'MD001';
    END IF;
    IF OLD.owner <> session_user AND OLD.visibility = 'team' THEN
        IF NEW.visibility <> 'team' THEN
            RAISE 'Record % belongs to %, who alone can take it from the team. Store a copy instead.',
                OLD.id, OLD.owner USING ERRCODE = 'MD001';
        END IF;
        IF NEW.superseded_by IS DISTINCT FROM OLD.superseded_by
            AND EXISTS (SELECT FROM memdesk_records WHERE id = NEW.superseded_by AND visibility <> 'team') THEN
            RAISE 'Record % belongs to % and the team reads it, so a private record cannot supersede it. '
                'Give yours the visibility "team", or store it as a new record.',
                OLD.id, OLD.owner USING ERRCODE = 'MD001';
        END IF;
    END IF;
    NEW.author := CASE WHEN (NEW.title, NEW.body) = (OLD.title, OLD.body) THEN OLD.author ELSE session_user END;
    NEW.version := OLD.version + 1;
    INSERT INTO memdesk_versions (id, version) VALUES (OLD.id, OLD.version) ON CONFLICT DO NOTHING;
    RETURN NEW;
END $$;


ALTER FUNCTION public.memdesk_stamp() OWNER TO memdesk_admin;


CREATE FUNCTION public.memdesk_vouch() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE
    present memdesk_records;
BEGIN
    SELECT * INTO present FROM memdesk_records WHERE id = NEW.id;
    IF NEW.version = present.version THEN
        NEW.record := to_jsonb(present) - 'owner';
    ELSIF NEW.version < present.version AND present.owner = session_user THEN
        NEW.record := NEW.record::jsonb || jsonb_build_object('author', session_user);
    ELSE
        RAISE 'Only its owner can give record % a history, and only of lower versions. Correct that.', NEW.id
            USING ERRCODE = 'MD001';
    END IF;
    RETURN NEW;
END $$;


ALTER FUNCTION public.memdesk_vouch() OWNER TO memdesk_admin;

SET default_tablespace = '';

SET default_table_access_method = heap;


CREATE TABLE public.memdesk_clock (
    birth text NOT NULL,
    "position" bigint NOT NULL
);


ALTER TABLE public.memdesk_clock OWNER TO memdesk_admin;


CREATE TABLE public.memdesk_feed (
    id text NOT NULL,
    "position" bigint NOT NULL,
    reader text
);

ALTER TABLE ONLY public.memdesk_feed FORCE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_feed OWNER TO memdesk_admin;


CREATE TABLE public.memdesk_formats (
    name text NOT NULL,
    version integer NOT NULL
);


ALTER TABLE public.memdesk_formats OWNER TO memdesk_admin;


CREATE TABLE public.memdesk_records (
    id text NOT NULL,
    title text NOT NULL,
    body text NOT NULL,
    kind text NOT NULL,
    tags json NOT NULL,
    files json NOT NULL,
    links json NOT NULL,
    cues json NOT NULL,
    project text,
    visibility text NOT NULL,
    pinned boolean NOT NULL,
    author text,
    agent text,
    workflow text,
    session text,
    origin text,
    status text NOT NULL,
    superseded_by text,
    version integer NOT NULL,
    created_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    commands json DEFAULT '[]'::json NOT NULL,
    errors json DEFAULT '[]'::json NOT NULL,
    guard boolean DEFAULT false NOT NULL,
    owner text NOT NULL,
    CONSTRAINT memdesk_records_check CHECK (((visibility = ANY (ARRAY['private'::text, 'team'::text, 'agent'::text])) AND (status = ANY (ARRAY['active'::text, 'superseded'::text, 'archived'::text])))),
    CONSTRAINT memdesk_records_check1 CHECK ((NOT jsonb_path_exists(jsonb_build_array(tags, files, links, cues), 'strict $[*][*]?(@.type() != "string")'::jsonpath))),
    CONSTRAINT memdesk_records_check2 CHECK (((LEAST(created_at, updated_at) >= ('-62135596800'::bigint)::double precision) AND (GREATEST(created_at, updated_at) < ('253402300800'::bigint)::double precision))),
    CONSTRAINT memdesk_records_check3 CHECK ((NOT jsonb_path_exists(jsonb_build_array(commands, errors), 'strict $[*][*]?(@.type() != "string")'::jsonpath)))
);

ALTER TABLE ONLY public.memdesk_records FORCE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_records OWNER TO memdesk_admin;


CREATE TABLE public.memdesk_versions (
    id text NOT NULL,
    version integer NOT NULL,
    record json NOT NULL
);

ALTER TABLE ONLY public.memdesk_versions FORCE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_versions OWNER TO memdesk_admin;


COPY public.memdesk_clock (birth, "position") FROM stdin;
e51604a4caf9	6
\.



COPY public.memdesk_feed (id, "position", reader) FROM stdin;
m1c8d3a519b11	4	ann
mf8124fc4c0b4	5	ann
m7a7bb8e67888	6	ann
\.



COPY public.memdesk_formats (name, version) FROM stdin;
store	2
\.



COPY public.memdesk_records (id, title, body, kind, tags, files, links, cues, project, visibility, pinned, author, agent, workflow, session, origin, status, superseded_by, version, created_at, updated_at, commands, errors, guard, owner) FROM stdin;
m1c8d3a519b11	部署前必须先运行数据库迁移	部署前必须先运行数据库迁移	constraint	[]	[]	[]	[]	\N	private	t	ann	\N	\N	\N	typed by a person	active	\N	1	1799093132.092	1799093132.092	[]	[]	f	ann
mf8124fc4c0b4	Deploy from main, no longer master	Deploy from main, no longer master.	fact	[]	["deploy.sh"]	[]	["ship it"]	example.com/acme/shop	private	f	ann	\N	\N	bf428e1d-f221-55de-a77f-a61755a4d727	person, c3 of session bf428e1d	active	\N	1	1799093132.186	1799093132.186	["./deploy.sh"]	["not on master"]	t	ann
m7a7bb8e67888	Deploy from master	Deploy from master, after the checks.	fact	["deploy"]	["deploy.sh"]	[]	["ship it"]	example.com/acme/shop	private	f	ann	\N	\N	\N	typed by a person	superseded	mf8124fc4c0b4	4	1799093132.032	1799093132.191	["./deploy.sh"]	["not on master"]	t	ann
\.



COPY public.memdesk_versions (id, version, record) FROM stdin;
m7a7bb8e67888	1	{"id": "m7a7bb8e67888", "body": "Deploy from master.", "cues": [], "kind": "fact", "tags": ["deploy"], "agent": null, "files": ["deploy.sh"], "guard": false, "links": [], "title": "Deploy from master", "author": "ann", "errors": [], "origin": "typed by a person", "pinned": false, "status": "active", "project": "example.com/acme/shop", "session": null, "version": 1, "commands": [], "workflow": null, "created_at": 1799093132.032, "updated_at": 1799093132.032, "visibility": "private", "superseded_by": null}
m7a7bb8e67888	2	{"id": "m7a7bb8e67888", "body": "Deploy from master, after the checks.", "cues": [], "kind": "fact", "tags": ["deploy"], "agent": null, "files": ["deploy.sh"], "guard": false, "links": [], "title": "Deploy from master", "author": "ann", "errors": [], "origin": "typed by a person", "pinned": false, "status": "active", "project": "example.com/acme/shop", "session": null, "version": 2, "commands": [], "workflow": null, "created_at": 1799093132.032, "updated_at": 1799093132.067, "visibility": "private", "superseded_by": null}
m7a7bb8e67888	3	{"id": "m7a7bb8e67888", "body": "Deploy from master, after the checks.", "cues": ["ship it"], "kind": "fact", "tags": ["deploy"], "agent": null, "files": ["deploy.sh"], "guard": true, "links": [], "title": "Deploy from master", "author": "ann", "errors": ["not on master"], "origin": "typed by a person", "pinned": false, "status": "active", "project": "example.com/acme/shop", "session": null, "version": 3, "commands": ["./deploy.sh"], "workflow": null, "created_at": 1799093132.032, "updated_at": 1799093132.084, "visibility": "private", "superseded_by": null}
\.



ALTER TABLE ONLY public.memdesk_clock
    ADD CONSTRAINT memdesk_clock_pkey PRIMARY KEY (birth);



ALTER TABLE ONLY public.memdesk_feed
    ADD CONSTRAINT memdesk_feed_position_key UNIQUE ("position");



ALTER TABLE ONLY public.memdesk_formats
    ADD CONSTRAINT memdesk_formats_pkey PRIMARY KEY (name);



ALTER TABLE ONLY public.memdesk_records
    ADD CONSTRAINT memdesk_records_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.memdesk_versions
    ADD CONSTRAINT memdesk_versions_pkey PRIMARY KEY (id, version);



CREATE INDEX memdesk_feed_id_idx ON public.memdesk_feed USING btree (id);



CREATE CONSTRAINT TRIGGER announce AFTER INSERT OR DELETE OR UPDATE ON public.memdesk_records DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.memdesk_announce();



CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON public.memdesk_records FOR EACH ROW EXECUTE FUNCTION public.memdesk_stamp();



CREATE TRIGGER vouch BEFORE INSERT ON public.memdesk_versions FOR EACH ROW EXECUTE FUNCTION public.memdesk_vouch();



ALTER TABLE ONLY public.memdesk_versions
    ADD CONSTRAINT memdesk_versions_id_fkey FOREIGN KEY (id) REFERENCES public.memdesk_records(id) ON DELETE CASCADE;



CREATE POLICY adding ON public.memdesk_feed FOR INSERT WITH CHECK (pg_has_role(( SELECT pg_class.relowner
   FROM pg_class
  WHERE (pg_class.oid = ('public.memdesk_feed'::regclass)::oid)), 'USAGE'::text));



CREATE POLICY adding ON public.memdesk_versions FOR INSERT WITH CHECK (true);



CREATE POLICY dropping ON public.memdesk_feed FOR DELETE USING ((((reader IS NULL) OR (reader = SESSION_USER)) AND pg_has_role(( SELECT pg_class.relowner
   FROM pg_class
  WHERE (pg_class.oid = ('public.memdesk_feed'::regclass)::oid)), 'USAGE'::text)));



CREATE POLICY erasing ON public.memdesk_records AS RESTRICTIVE FOR DELETE USING ((owner = SESSION_USER));



ALTER TABLE public.memdesk_clock ENABLE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_feed ENABLE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_formats ENABLE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_records ENABLE ROW LEVEL SECURITY;


ALTER TABLE public.memdesk_versions ENABLE ROW LEVEL SECURITY;


CREATE POLICY reach ON public.memdesk_records USING (((visibility = 'team'::text) OR (owner = SESSION_USER)));



CREATE POLICY reading ON public.memdesk_clock FOR SELECT USING (true);



CREATE POLICY reading ON public.memdesk_feed FOR SELECT USING (((reader IS NULL) OR (reader = SESSION_USER)));



CREATE POLICY reading ON public.memdesk_formats FOR SELECT USING (true);



CREATE POLICY reading ON public.memdesk_versions FOR SELECT USING ((EXISTS ( SELECT
   FROM public.memdesk_records r
  WHERE ((r.id = memdesk_versions.id) AND ((r.owner = SESSION_USER) OR ((memdesk_versions.record ->> 'visibility'::text) = 'team'::text))))));



GRANT CREATE ON SCHEMA public TO memdesk_admin;



REVOKE ALL ON FUNCTION public.memdesk_announce() FROM PUBLIC;



GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.memdesk_clock TO memdesk_team;



GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.memdesk_feed TO memdesk_team;



GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.memdesk_formats TO memdesk_team;



GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.memdesk_records TO memdesk_team;



GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.memdesk_versions TO memdesk_team;



ALTER DEFAULT PRIVILEGES FOR ROLE memdesk_admin GRANT SELECT,INSERT,DELETE,UPDATE ON TABLES  TO memdesk_team;




