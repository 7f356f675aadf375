//! Every limit on what an integral may ask for.

/// The greatest depth. Much beyond it, an `f64` cannot tell neighbouring points apart.
pub const MAX_DEPTH: u8 = 50;

/// The most children that one vertex of the task tree has.
pub(crate) const MAX_CHILDREN: u64 = 256;

/// The longest formula, as typed and as echoed. Every task carries a copy.
pub(crate) const MAX_FORMULA_CHARACTERS: usize = 4096;

/// How deep brackets, calls, signs and powers may nest, which bounds the parser's stack.
pub(crate) const MAX_NESTING: usize = 64;

/// How many compiled formulas a thread keeps, so that jobs taking turns do not evict each other.
pub(crate) const MAX_CACHED_KERNELS: usize = 8;

/// The most poles that are located, and the most breaks.
pub(crate) const MAX_POLES: usize = 128;

/// How many ranges are bounded in search of poles.
pub(crate) const MAX_POLE_SEARCH: usize = 40_000;

/// How many times an integral refines its answer.
pub(crate) const MAX_ROUNDS: u32 = 20;

/// About how many tasks one later round has. With the longest formula they still fit one split.
pub(crate) const MAX_ROUND_TASKS: usize = 512;

/// How many pieces an adaptive integral keeps apart. Past this, none is cut further.
pub(crate) const MAX_PIECES: usize = 4096;

/// The most evaluations of one finite range in one task, whatever its quota. Its panels stay in
/// memory, which nothing else limits in native code, and this many make about half a million.
pub(crate) const MAX_SPAN_EVALUATIONS: u64 = 1 << 25;

/// The most variables that an integral has.
pub const MAX_VARIABLES: usize = 16;

/// The most variables of an integral by boxes. A rule's points grow as a power of their number.
pub const MAX_BOX_VARIABLES: usize = 3;

/// The most patches that a region is cut into. One that would have more is left whole.
pub(crate) const MAX_PATCHES: usize = 512;

/// The most boxes of one task, whatever its quota. They stay in memory.
pub(crate) const MAX_BOXES: usize = 1 << 17;

/// How many boxes are cut to bound the peaks that samples may have missed.
pub(crate) const MAX_PEAK_SEARCH: usize = 1 << 15;

/// How many steps of a formula are bounded in one search for what samples missed: about a second.
pub(crate) const MAX_SEARCH_STEPS: usize = 1 << 24;
