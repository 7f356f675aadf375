//! Compiles the kernel once for each set of vector instructions, and picks one at run time.

use std::fmt;

/// A set of vector instructions that this CPU has. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorWidth(Instructions);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instructions {
    /// Whatever every CPU of the build's target has.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl VectorWidth {
    /// The widths that this CPU has, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            (Instructions::Baseline, true),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx2, is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx512, is_x86_feature_detected!("avx512f")),
        ]
        .into_iter()
        .filter_map(|(instructions, present)| present.then_some(Self(instructions)))
    }

    /// The one that [`Integral::compute`](crate::Integral::compute) uses.
    pub fn widest() -> Self {
        Self::available().last().unwrap_or(Self(Instructions::Baseline))
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn instructions(self) -> Instructions {
        self.0
    }

    /// How many `f64`s its registers hold in all. WebAssembly is taken to run on the least.
    #[inline(always)]
    pub(super) fn register_capacity(self) -> usize {
        match self.0 {
            Instructions::Baseline if cfg!(target_feature = "neon") => 32 * 2,
            Instructions::Baseline => 16 * 2,
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => 16 * 4,
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => 32 * 8,
        }
    }

    /// Runs `work` with these instructions, and hands it this width as a constant.
    ///
    /// Only code that is inlined here gains them, hence `#[inline(always)]` on `work` and on the
    /// loops under it. Rust never fuses or reorders float operations, so the bits stay the same.
    #[allow(unsafe_code)]
    pub(crate) fn run<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self.0 {
            Instructions::Baseline => work(Self(Instructions::Baseline)),
            // SAFETY: only `available` makes this value, and only on a CPU that has AVX2.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: only `available` makes this value, and only on a CPU that has AVX-512F.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<T>(work: impl FnOnce(VectorWidth) -> T) -> T {
    work(VectorWidth(Instructions::Avx2))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn with_avx512<T>(work: impl FnOnce(VectorWidth) -> T) -> T {
    work(VectorWidth(Instructions::Avx512))
}

impl fmt::Display for VectorWidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Instructions::Baseline if cfg!(target_feature = "sse2") => "SSE2",
            Instructions::Baseline if cfg!(target_feature = "neon") => "NEON",
            Instructions::Baseline if cfg!(target_feature = "simd128") => "SIMD128",
            Instructions::Baseline => "scalar",
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => "AVX-512",
        })
    }
}
