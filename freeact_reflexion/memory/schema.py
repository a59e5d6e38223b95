"""The tables of a memory, as one list of statements for each format version. Released ones never change."""

MIGRATIONS = (
    (
        """CREATE TABLE lessons (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            text TEXT NOT NULL,
            status TEXT NOT NULL,
            error TEXT NOT NULL,
            fix TEXT NOT NULL,
            helped INTEGER NOT NULL,
            not_helped INTEGER NOT NULL,
            signature TEXT NOT NULL,
            fingerprint TEXT NOT NULL UNIQUE
        )""",
        "CREATE INDEX lessons_by_signature ON lessons (signature)",
        """CREATE TABLE episodes (
            lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
            task TEXT NOT NULL,
            session TEXT NOT NULL,
            attempt INTEGER NOT NULL,
            time TEXT NOT NULL,
            UNIQUE (lesson, session, attempt, time, task)
        )""",
        # Terms are made by `words.terms`, so the tokenizer only has to split on spaces.
        "CREATE VIRTUAL TABLE lesson_index USING fts5(terms, weights UNINDEXED, tokenize=ascii)",
    ),
    (
        "ALTER TABLE lessons ADD always INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE lessons ADD scope TEXT NOT NULL DEFAULT 'project'",
        "ALTER TABLE lessons ADD time TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE lessons ADD replaced_by INTEGER",
        "UPDATE lessons SET time = coalesce((SELECT min(time) FROM episodes WHERE lesson = id), '')",
        "CREATE INDEX rules ON lessons (time) WHERE always AND status = 'taught'",
        "CREATE INDEX replaced ON lessons (id) WHERE status = 'replaced'",
        """CREATE TABLE credits (
            turn TEXT NOT NULL,
            lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
            helped INTEGER,
            fix TEXT,
            undone INTEGER NOT NULL DEFAULT 0,
            UNIQUE (turn, lesson)
        )""",
        "CREATE INDEX credits_by_lesson ON credits (lesson)",
        "CREATE TABLE lesson_vectors (id INTEGER PRIMARY KEY, vector BLOB)",
        "CREATE INDEX lessons_to_encode ON lesson_vectors (id) WHERE vector IS NULL",
        "INSERT INTO lesson_vectors SELECT id, NULL FROM lessons WHERE status != 'retired'",
        "CREATE TABLE lesson_signs (block INTEGER PRIMARY KEY, signs BLOB NOT NULL)",
    ),
)
