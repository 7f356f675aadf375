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
