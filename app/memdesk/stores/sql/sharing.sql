-- What PostgreSQL adds to the tables, so that the rules of a shared store hold for plain SQL too.
-- A member is `session_user`, the role that logged in: SET ROLE does not change it.

-- The functions keep this path, so that a temporary table cannot stand in for a real one.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

ALTER TABLE memdesk_records
    ADD owner text NOT NULL,
    -- One row that memdesk cannot read would stop every member's feed.
    ADD CHECK (visibility IN ('private', 'team', 'agent') AND status IN ('active', 'superseded', 'archived')),
    ADD CHECK (NOT jsonb_path_exists(
        jsonb_build_array(tags, files, links, cues), 'strict $[*][*] ? (@.type() != "string")')),
    ADD CHECK (least(created_at, updated_at) >= -62135596800 AND greatest(created_at, updated_at) < 253402300800);
ALTER TABLE memdesk_versions ADD FOREIGN KEY (id) REFERENCES memdesk_records ON DELETE CASCADE;

-- A record has a row for the team (no reader) from when it was shared, and one for its owner from when it was not.
ALTER TABLE memdesk_feed DROP CONSTRAINT memdesk_feed_pkey, ADD reader text;
CREATE INDEX ON memdesk_feed (id);

ALTER TABLE memdesk_records ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY reach ON memdesk_records USING (visibility = 'team' OR owner = session_user);
CREATE POLICY erasing ON memdesk_records AS RESTRICTIVE FOR DELETE USING (owner = session_user);

ALTER TABLE memdesk_versions ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY reading ON memdesk_versions FOR SELECT USING (EXISTS (
    SELECT FROM memdesk_records r
    WHERE r.id = memdesk_versions.id AND (r.owner = session_user OR record ->> 'visibility' = 'team')));
CREATE POLICY adding ON memdesk_versions FOR INSERT WITH CHECK (true); -- memdesk_vouch decides.

ALTER TABLE memdesk_feed ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY reading ON memdesk_feed FOR SELECT USING (reader IS NULL OR reader = session_user);
CREATE POLICY adding ON memdesk_feed FOR INSERT
    WITH CHECK (pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'memdesk_feed'::regclass), 'USAGE'));
CREATE POLICY dropping ON memdesk_feed FOR DELETE USING ((reader IS NULL OR reader = session_user)
    AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'memdesk_feed'::regclass), 'USAGE'));

ALTER TABLE memdesk_clock ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON memdesk_clock FOR SELECT USING (true);
ALTER TABLE memdesk_formats ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON memdesk_formats FOR SELECT USING (true);

-- The owner is who stored a record. The author is who wrote its present words.
CREATE FUNCTION memdesk_stamp() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON memdesk_records FOR EACH ROW EXECUTE FUNCTION memdesk_stamp();

-- A version is a true copy of the record as it stands, or a past that its owner imports under their own name.
CREATE FUNCTION memdesk_vouch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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
CREATE TRIGGER vouch BEFORE INSERT ON memdesk_versions FOR EACH ROW EXECUTE FUNCTION memdesk_vouch();

-- Runs during the commit. The clock's row stays locked from here to the commit's end, so positions become visible
-- in order, and no writer waits for another's network.
CREATE FUNCTION memdesk_announce() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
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
REVOKE ALL ON FUNCTION memdesk_announce() FROM PUBLIC;
CREATE CONSTRAINT TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON memdesk_records
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION memdesk_announce();
