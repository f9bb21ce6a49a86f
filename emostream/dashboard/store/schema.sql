-- Post text is only in `posts`, `pinned_posts` and `postings`. Their rows are appended, and erased
-- by an overwrite of the same size, because SQLite can leave copies behind when it moves a row.
-- A `key` is the 64-bit hash of a post's id or alias. A post's `time` is in milliseconds.

CREATE TABLE posts (seq INTEGER PRIMARY KEY, time INTEGER, fingerprint INTEGER, record BLOB);
CREATE TABLE segments (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER NOT NULL DEFAULT 0,
    days TEXT NOT NULL DEFAULT '[]',  -- [day, oldest time, newest time, posts] for each day.
    first_arrival REAL NOT NULL,
    last_arrival REAL NOT NULL,
    is_sealed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE columns (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE postings (id INTEGER PRIMARY KEY, words BLOB, ends BLOB, positions BLOB);
CREATE TABLE names (id INTEGER PRIMARY KEY, kind TEXT, value TEXT, folded TEXT, UNIQUE (kind, value));
CREATE INDEX names_folded ON names (kind, folded);
CREATE TABLE models (version TEXT PRIMARY KEY, time REAL, arrival REAL, first_seq INTEGER);

-- What outlasts its segment: the posts of alerts, and counts.
CREATE TABLE pins (key INTEGER, alert TEXT, PRIMARY KEY (key, alert)) WITHOUT ROWID;
CREATE INDEX pins_by_alert ON pins (alert);
CREATE TABLE pinned_posts (
    id INTEGER PRIMARY KEY, seq INTEGER UNIQUE, key INTEGER, alias INTEGER,
    time INTEGER, fingerprint INTEGER, record BLOB
);
CREATE INDEX pinned_by_key ON pinned_posts (key);
CREATE INDEX pinned_by_alias ON pinned_posts (alias);
CREATE TABLE counts (
    grp INTEGER, time INTEGER, label TEXT, posts INTEGER, arrival REAL, UNIQUE (grp, time, label)
);

CREATE TABLE deletions (key INTEGER UNIQUE, arrival REAL);
CREATE TABLE corrections (
    key INTEGER PRIMARY KEY, id TEXT, alias INTEGER, fingerprint INTEGER, revision TEXT,
    time REAL, author TEXT, labels TEXT, tags TEXT, sampled INTEGER, is_withdrawn INTEGER
);
CREATE INDEX corrections_by_alias ON corrections (alias);
CREATE INDEX corrections_by_fingerprint ON corrections (fingerprint);
CREATE TABLE served (fingerprint INTEGER PRIMARY KEY, time REAL);

CREATE TABLE rules (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE alerts (
    id TEXT PRIMARY KEY, time REAL, since REAL, until REAL, folded_group TEXT, arrival REAL,
    alert BLOB, post_ids TEXT, usual_ids TEXT, illustrated_at_count INTEGER,
    is_recalled INTEGER, went_to_webhook INTEGER
);
CREATE INDEX alerts_by_time ON alerts (time);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY, alert TEXT, time REAL, author TEXT, state TEXT, text TEXT
);
CREATE INDEX notes_by_alert ON notes (alert);
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT, destination TEXT, subject TEXT, body BLOB,
    created REAL, due REAL, attempts INTEGER DEFAULT 0
);
CREATE INDEX outbox_by_subject ON outbox (destination, subject);

CREATE TABLE positions (topic TEXT PRIMARY KEY, topic_id TEXT, offsets TEXT);
CREATE TABLE sessions (digest TEXT PRIMARY KEY, expires REAL);
