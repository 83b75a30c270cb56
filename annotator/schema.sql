-- Masks, steps and entries are only ever added. `frames` points at each frame's present entry.

-- `Project.enrol` adds the column `reading`, which a file may lack: the sensor and offset that the masks were made with.
CREATE TABLE videos (
    key TEXT PRIMARY KEY,  -- split/name, or the name alone
    name TEXT NOT NULL,
    split TEXT,
    frames INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    annotation_only INTEGER NOT NULL DEFAULT 0,
    simulated INTEGER NOT NULL DEFAULT 0,
    license TEXT,  -- of imported masks, like `credit`
    credit TEXT,
    root TEXT,  -- where its imagery was last opened
    revision INTEGER NOT NULL DEFAULT 0,  -- rises with every change to the video
    source TEXT  -- where its proposals came from, once they are complete
);

CREATE TABLE masks (
    id INTEGER PRIMARY KEY,
    measures BLOB NOT NULL,  -- one record of annotator.measures.MEASURES
    model TEXT,
    score REAL,
    checksum TEXT,  -- of the frame that the mask was drawn on
    origin TEXT NOT NULL,  -- its status in a release while nobody has reviewed it
    extras TEXT NOT NULL,  -- JSON: amodal_box and official_id, where known
    counts TEXT NOT NULL  -- COCO compressed RLE
);

-- One thing that someone did, which is also the unit of undo.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    video TEXT NOT NULL REFERENCES videos,
    action TEXT NOT NULL,
    reviewer TEXT,
    time TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'done' CHECK (state IN ('done', 'undone', 'dropped'))
);
CREATE INDEX steps_by_reviewer ON steps (video, reviewer, state);

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    step INTEGER NOT NULL REFERENCES steps,
    video TEXT NOT NULL REFERENCES videos,
    frame INTEGER NOT NULL,
    mask INTEGER NOT NULL REFERENCES masks,
    status TEXT NOT NULL CHECK (status IN ('proposed', 'accepted', 'edited')),
    reviewer TEXT,
    time TEXT,
    replaces INTEGER REFERENCES entries
);
CREATE INDEX entries_by_step ON entries (step);
CREATE INDEX entries_by_frame ON entries (video, frame);

CREATE TABLE frames (
    video TEXT NOT NULL REFERENCES videos,
    frame INTEGER NOT NULL,
    entry INTEGER REFERENCES entries,  -- null once a frame's first mask has been undone
    revision INTEGER NOT NULL,
    writer TEXT,  -- the browser tab that made the last change
    PRIMARY KEY (video, frame)
) WITHOUT ROWID;

CREATE TABLE notes (
    video TEXT NOT NULL REFERENCES videos,
    frame INTEGER NOT NULL,
    text TEXT NOT NULL,
    reviewer TEXT,
    time TEXT NOT NULL
);
CREATE INDEX notes_by_frame ON notes (video, frame);
