//! The limit of every queue, message, tree and cache.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

// Messages

/// A frame from someone who has not proved the cluster key.
pub const GREETING_BYTES: usize = KIB;
/// A frame from a holder of the cluster key. It holds a full batch and one largest record.
pub const FRAME_BYTES: usize = BATCH_BYTES + SPLIT_BYTES + MIB;
/// A batch of tasks, results or records is closed once it passes this size.
pub const BATCH_BYTES: usize = 256 * KIB;
/// Frames waiting to be written to one link. A peer that lets more pile up is dropped.
pub const LINK_BACKLOG_BYTES: usize = 64 * MIB;
/// Events waiting for the network thread. When it is full, links stop reading.
pub const EVENT_QUEUE: usize = 256;
/// Incoming connections that have not yet proved the cluster key.
pub const HANDSHAKES: usize = 512;
/// One request, as it is passed to the master.
pub const ASKING_BYTES: usize = MIB;
/// Unanswered requests at one node.
pub const OPEN_REQUESTS: usize = 4096;
/// Jobs in one page of a listing.
pub const PAGE_JOBS: usize = 256;
/// Host names that are looked up at once.
pub const LOOKUPS: usize = 64;
/// Log lines waiting to be written. Further ones are dropped, so a stalled terminal stalls nothing.
pub const LOG_LINES: usize = 1024;
/// The log of a node in the background. A longer one starts afresh.
pub const LOG_BYTES: usize = 8 * MIB;

// Names

/// A peer's name.
pub const NAME_BYTES: usize = 100;
/// A job's title.
pub const TITLE_BYTES: usize = 400;
/// The message of a failure. A longer one is cut.
pub const FAILURE_BYTES: usize = 16 * KIB;

// The cluster

/// Entries of a peers file, and nodes that a cluster remembers.
pub const NODES: usize = 4096;
/// A peers file.
pub const PEERS_FILE_BYTES: usize = MIB;
/// Addresses remembered for one node or one host name.
pub const ADDRESSES: usize = 4;
/// Workers that keep a copy of accepted results.
pub const STANDBYS: usize = 2;
/// Nodes that must hold a blob before anything rests on it.
pub const BLOB_COPIES: usize = 2;
/// Blobs that one node fetches at once.
pub const FETCHES: usize = 4;
/// Further orders to fetch a blob that one node remembers.
pub const POSTPONED_FETCHES: usize = 256;
/// The open files that a node asks to be allowed. Each running program takes about seven.
pub const OPEN_FILES: u64 = 16 * THREADS as u64;
/// Compute threads of one node.
pub const THREADS: u16 = 1024;

// The task tree

/// An input, output or state that is larger than this travels as a blob.
pub const INLINE_BYTES: usize = 64 * KIB;
/// An input, output or state with its list of blobs, or a checkpoint.
pub const PAYLOAD_BYTES: usize = 512 * KIB;
/// Children of one split.
pub const FAN_OUT: usize = 65_536;
/// One split, with all its children's inputs.
pub const SPLIT_BYTES: usize = 4 * MIB;
/// The outputs that one merge is given.
pub const MERGE_BYTES: usize = 64 * MIB;
/// Levels of a tree.
pub const TREE_DEPTH: usize = 256;
/// Inputs and outputs held in one job's tree. Past this, only its leftmost path expands.
pub const TREE_BYTES: usize = 2 * MERGE_BYTES;
/// Tasks that one job keeps ready for peers.
pub const READY_TASKS: usize = 4096;
/// Calls of `divide` and `merge` that one job opens at once.
pub const OPEN_CALLS: usize = 8;
/// Threads that run `divide`, `merge` and `validate` on the master.
pub const PLANNER_THREADS: usize = 4;
/// Tasks that one worker holds.
pub const CREDIT_TASKS: u32 = 4096;
/// Tasks that a worker holds for each of its threads, unless the job asks for more. The more are in
/// flight, the more results are copied and written before they can collapse.
pub const LOOKAHEAD_TASKS: usize = 1024;
/// Impure tasks that may wait with a driver, for each of its threads.
pub const WAITING_PROGRAMS: usize = 12;
/// Inputs and expected outputs of the tasks that one worker holds.
pub const CREDIT_BYTES: usize = 16 * MIB;
/// Ready tasks among which a node is given the one whose blobs it best holds.
pub const NEARBY_TASKS: usize = 64;
/// Blobs of one ready task that are looked at, in choosing among [`NEARBY_TASKS`].
pub const NEARBY_BLOBS: usize = 8;
/// Tasks of one job that its policy has chosen peers for, and that those have yet to be given.
pub const BOOKED_TASKS: usize = 256;
/// Datasets of which a master remembers where a policy has placed them.
pub const PLACEMENTS: usize = 1024;

// Data

/// One chunk of a dataset. A blob up to this size is checked by each call that reads it.
pub const DATA_CHUNK_BYTES: usize = 8 * MIB;
/// Chunks of one job or dataset. Their list must fit [`PAYLOAD_BYTES`].
pub const DATA_CHUNKS: usize = 16_000;
/// Files of one job or dataset.
pub const DATA_FILES: usize = 100_000;
/// What a call of a job that has data may write, unless the job says otherwise.
pub const DATA_OUTPUT_BYTES: u64 = OUTPUT_CAP_BYTES;
/// Names that datasets and experiments have had, deleted ones included.
pub const COLLECTIONS: usize = 4096;
/// Blobs that a command keeps in memory. Further ones go to a temporary file.
pub const COMMAND_BLOB_BYTES: u64 = 32 << 20;
/// Steps of a workflow.
pub const WORKFLOW_STEPS: usize = 256;
/// A workflow's file.
pub const WORKFLOW_BYTES: usize = MIB;
/// What a program prints. More than this, or any file that is collected, goes in a bundle.
pub const PRINTED_BYTES: u64 = 4096;
/// A bundle that can be compressed to this size travels in its row, and needs no blob.
pub const INLINE_BUNDLE_BYTES: usize = 3 * KIB;
/// Columns that the last lines of a sweep's runs may add to its table.
pub const VALUE_COLUMNS: usize = 1000;
/// A run's last line, if it is to become columns.
pub const VALUE_LINE_BYTES: u64 = 1 << 20;
/// A file whose placeholders are filled in for each run.
pub const TEMPLATE_BYTES: u64 = 16 << 20;
/// Rows that the sweeps of one result folder have had.
pub const FOLDER_ROWS: usize = 10 * SWEEP_ROWS;
/// Rows of a sweep.
pub const SWEEP_ROWS: usize = 1_000_000;
/// Rows of one part of a sweep. No process holds more than a few parts at once.
pub const PART_ROWS: usize = 1024;
/// The inputs of the rows of one part of a sweep.
pub const PART_BYTES: usize = 2 * MIB;
/// Blobs that the parts of one job's result speak of. Their list must fit [`SPLIT_BYTES`].
pub const PART_BLOBS: usize = 100_000;
/// The free space that a node leaves on its disk, or a twentieth of a smaller disk.
pub const FREE_DISK_BYTES: u64 = 1 << 30;
/// What a table shows of a program's stream. A longer one goes in the row's folder.
pub const SHOWN_STREAM_BYTES: u64 = 16 << 20;
/// What is kept of each of a program's two streams. Past this its row fails.
pub const STREAM_BYTES: u64 = 4 << 30;
/// Files that are collected from one run of a program. Past this its row fails.
pub const COLLECTED_FILES: usize = 100_000;
/// The bytes of the files that are collected from one run. Past this its row fails.
pub const COLLECTED_BYTES: u64 = 64 << 30;
/// The bytes of a run's other files, which are kept in case `--collect` is mistyped.
pub const SPARE_BYTES: u64 = 1 << 30;
/// One of the blobs that a bundle is cut into. A command holds a few in memory at a time.
pub const BUNDLE_PAGE_BYTES: u64 = 256 << 20;
/// What a WASI program may have written to its folder and its two streams, together.
pub const WASI_FOLDER_BYTES: u64 = 256 << 20;
/// The files and folders that a WASI program has open at once.
pub const WASI_DESCRIPTORS: usize = 1024;
/// The record of an experiment.
pub const EXPERIMENT_BYTES: usize = 4 * MIB;
/// Experiments that one node is sending to visitors at once.
pub const DOWNLOADS: usize = 8;

// Sessions

/// Calls of one session that are unfinished, or whose ends its client has yet to hear of.
pub const OPEN_SESSION_CALLS: usize = 8192;
/// Stretches of one session's calls that are freed, between others that are not.
pub const FREED_RANGES: usize = 131_072;
/// What running calls have printed and their client has yet to hear. The rest comes with their results.
pub const UNHEARD_PRINTED_BYTES: usize = 4 * MIB;
/// What one Python call may print to each of its two streams. The rest is dropped.
pub const CALL_PRINTED_BYTES: u64 = 64 << 20;

// Calls

/// A call's memory, unless its job says otherwise.
pub const DEFAULT_MEMORY_BYTES: u64 = 512 << 20;
/// A call's memory, whatever its job says, unless its node allows more.
pub const MEMORY_CAP_BYTES: u64 = 2048 << 20;
/// A call's reply and blobs, unless its job says otherwise.
pub const DEFAULT_OUTPUT_BYTES: u64 = 16 << 20;
/// A call's reply and blobs, whatever its job says. Also a job's input, and any other blob.
pub const OUTPUT_CAP_BYTES: u64 = 1024 << 20;
/// The least that a blob counts for in a call's output, since each costs a file and a round trip.
pub const LEAST_BLOB_BYTES: u64 = 4 << 10;
/// A call's log, unless its job says otherwise.
pub const DEFAULT_LOG_BYTES: u64 = 16 << 10;
/// A call's log, whatever its job says.
pub const LOG_CAP_BYTES: u64 = 256 << 10;
/// Peers on which a task may run out of time or memory before it fails.
pub const EXHAUSTED_ATTEMPTS: usize = 2;
/// Nodes that may die while they hold one row, before that row fails.
pub const ROW_DEATHS: u8 = 3;
/// The line that says why a row failed. A longer one is cut.
pub const REASON_BYTES: usize = 300;
/// Subtrees of one job that are doubted apart. The next doubt is of the whole tree.
pub const DOUBTS: usize = 64;
/// Results of one job that are given up as lost at once.
pub const LOST_RESULTS: usize = 4096;
/// Failed tasks after which even a job that is to keep going ends.
pub const FAILED_TASKS: u32 = 1000;

// Records

/// Versions of all the prototypes that a cluster keeps by name.
pub const VERSIONS: usize = 4096;
/// Jobs that run at once.
pub const RUNNING_JOBS: usize = 1024;
/// The specifications and results of all jobs. Past this, new jobs are refused.
pub const JOB_RECORD_BYTES: usize = 64 * MIB;
/// The history of single tasks. Past this, the oldest rows are dropped.
pub const HISTORY_BYTES: usize = 64 * MIB;
/// Tasks of an integral whose history is asked for. This many rows fit [`HISTORY_BYTES`].
pub const LISTED_TASKS: u64 = 100_000;
/// Rows of a table of parameters.
pub const TABLE_ROWS: usize = 10_000;
/// The file of a table of parameters, and the formulas of all its rows.
pub const TABLE_BYTES: usize = 3 * MIB;
/// Calls in one stretch of a timeline. A job that is not traced keeps only its first stretch.
pub const TIMELINE_SPANS: usize = 512;
/// Deleted jobs that are remembered, so that a returning node cannot bring them back.
pub const TOMBSTONES: usize = 20_000;
/// What a record is taken to cost in memory beyond its encoded size.
pub const RECORD_OVERHEAD_BYTES: usize = 400;
/// The store's page cache.
pub const STORE_CACHE_BYTES: usize = 4 * MIB;

// The sandbox

/// A prototype's WebAssembly module.
pub const WASM_BYTES: usize = 32 * MIB;
/// Tables of one module.
pub const WASM_TABLES: u32 = 8;
/// Elements that one table may have or grow to.
pub const WASM_TABLE_ELEMENTS: u32 = 250_000;
/// The native stack of one call. A deeper one would take too long to unwind when it is stopped.
pub const WASM_STACK_BYTES: usize = MIB;
/// What is read of one line that a prototype logs. The rest is cut.
pub const WASM_LINE_BYTES: usize = 64 * KIB;
/// Threads that compile one module.
pub const COMPILER_THREADS: usize = 4;
/// Compiled modules kept in memory.
pub const LOADED_MODULES: usize = 32;
/// The total size of the compiled modules in memory. Past this, those unused for longest are
/// dropped.
pub const LOADED_MODULE_BYTES: usize = 128 * MIB;
/// Compiled modules kept on disk. Past this, those unused for longest are deleted.
pub const STORED_MODULE_BYTES: usize = 512 * MIB;

// Volunteers

/// A frame from a volunteer that has joined.
pub const VOLUNTEER_FRAME_BYTES: usize = BATCH_BYTES + PAYLOAD_BYTES + 2 * LOG_CAP_BYTES as usize;
/// Frames that one volunteer may send in a second.
pub const VOLUNTEER_FRAMES_PER_SECOND: u32 = 20_000;
/// Threads of one volunteer.
pub const VOLUNTEER_THREADS: u16 = 256;
/// Inputs and expected outputs of the tasks that one volunteer holds.
pub const VOLUNTEER_CREDIT_BYTES: usize = 512 * KIB;
/// A blob goes to and from a volunteer in parts of this size.
pub const CHUNK_BYTES: usize = 32 * KIB;
/// Parts of a blob that are under way to or from a volunteer at once.
pub const CHUNK_WINDOW: usize = 8;
/// A blob that a volunteer makes.
pub const VOLUNTEER_UPLOAD_BYTES: u64 = 16 << 20;
/// All the blobs that one node's volunteers are in the middle of sending.
pub const UPLOADING_BYTES: u64 = 256 << 20;
/// The blobs that a volunteer keeps at hand.
pub const VOLUNTEER_BLOB_BYTES: u64 = 256 << 20;
/// Nodes that a volunteer is told of.
pub const KNOWN_GATEWAYS: usize = 16;
/// Volunteers whose names a cluster remembers.
pub const KNOWN_VOLUNTEERS: usize = 10_000;
/// Names of invitations, revoked ones included.
pub const INVITATIONS: usize = 1024;

// Trust

/// Peers that vote on one task.
pub const REPLICAS: u8 = 31;
/// One volunteer's results in one job that await a verdict. Past this, it gets no fresh tasks.
pub const UNDECIDED_RESULTS: usize = 1024;
/// Criteria of a job or of the cluster, as they are sent.
pub const CRITERIA_BYTES: usize = 2 * KIB;
/// WebAssembly proposals that one peer reports.
pub const FEATURES: usize = 32;
/// Reference tasks that an operator adds.
pub const REFERENCES: usize = 16;
/// The input of one reference task.
pub const REFERENCE_BYTES: usize = 16 * KIB;
/// Peers whose ratings a cluster remembers. Past this, those idle for longest are forgotten.
pub const RATINGS: usize = KNOWN_VOLUNTEERS + NODES;
/// Peers whose rulings a cluster remembers. Past this, those idle for longest are forgotten.
pub const RULINGS: usize = 65_536;
/// Volunteers on the leaderboard.
pub const LEADERS: usize = 10;
/// Jobs among a volunteer's recent results.
pub const RECENT_JOBS: usize = 5;

// The gateway

/// Volunteers' connections to one node.
pub const GATEWAY_CONNECTIONS: usize = 1024;
/// Volunteers' connections to one node from one IP address.
pub const CONNECTIONS_PER_ADDRESS: usize = 64;
/// Volunteers' connections to one node that have not yet authenticated.
pub const UNPROVEN_CONNECTIONS: usize = 256;
/// Unauthenticated connections from one IP address. A whole classroom may be behind it.
pub const UNPROVEN_PER_ADDRESS: usize = 48;
/// How long a connection has to authenticate.
pub const UNPROVEN_SECONDS: u64 = 10;
/// What a connection may send in a second until it has authenticated.
pub const UNPROVEN_BYTES_PER_SECOND: usize = 64 * KIB;
/// What an authenticated connection may send in a second.
pub const CONNECTION_BYTES_PER_SECOND: usize = 16 * MIB;
/// How long a connection may be silent. An idle browser sends a check about every five seconds.
pub const CONNECTION_SILENCE_SECONDS: u64 = 16;
/// Pairs of addresses that one connection uses. Past this, the longest unchecked is forgotten.
pub const CONNECTION_PATHS: usize = 16;
/// A message on a data channel or a WebSocket.
pub const CHANNEL_MESSAGE_BYTES: usize = 16 * KIB;
/// What the other end may have under way on a data channel.
pub const CHANNEL_WINDOW_BYTES: usize = 128 * KIB;
/// What we have under way on a data channel. Chromium's socket holds about 55 packets, and a burst
/// that overflows it can stall SCTP for a second.
pub const CHANNEL_FLIGHT_BYTES: usize = 48 * KIB;
/// What waits to be sent on a data channel or a WebSocket. One that lets more pile up is closed.
pub const CHANNEL_BACKLOG_BYTES: usize = 4 * MIB;
/// What a native volunteer has yet to read. Past this, it stops receiving.
pub const CHANNEL_UNREAD_BYTES: usize = MIB;

// HTTP

/// HTTP connections to one node at once. A further one ends the oldest that has shown no token.
pub const HTTP_CONNECTIONS: usize = 1024;
/// Tokens that one node is looking up at once.
pub const TOKEN_LOOKUPS: usize = 16;
/// A request's JSON. Larger data goes as blobs.
pub const REQUEST_BYTES: usize = 16 * MIB;
/// Blobs that the input of a token's job names.
pub const NAMED_BLOBS: usize = 4096;
/// Tokens that are not revoked, with the dashboard's.
pub const TOKENS: usize = 4096;
/// Revoked tokens that are remembered, so that a returning node cannot bring them back.
pub const REVOKED_TOKENS: usize = 20_000;
/// A token's running jobs, unless it says otherwise.
pub const DEFAULT_TOKEN_JOBS: u32 = 64;
/// One user's uploads. Past this, the oldest are kept only while a job names them.
pub const UPLOADS: usize = 1024;
/// The total size of one user's uploads. Past this, the oldest are kept only while a job names
/// them.
pub const UPLOADS_BYTES: u64 = 4096 << 20;
/// Columns of the sketch of a job's tree.
pub const SKETCH_COLUMNS: u16 = 1024;
/// Levels of the sketch of a job's tree. Deeper ones are drawn on the last.
pub const SKETCH_LEVELS: u8 = 8;
/// Embedding sites that are listed.
pub const SITES: usize = 100;

// Scenarios

/// One file of a scenario.
pub const SCENARIO_BYTES: usize = 8 * MIB;
/// A scenario's workers. Two further nodes are the master, and the home of its data.
pub const SCENARIO_WORKERS: u64 = NODES as u64 - 2;
/// A scenario's volunteers that are there at once.
pub const SCENARIO_VOLUNTEERS: u64 = 100_000;
/// Tasks of all a scenario's runs.
pub const SCENARIO_TASKS: u64 = 100_000_000;
/// Chunks of all a scenario's datasets.
pub const SCENARIO_CHUNKS: u64 = 100_000;
