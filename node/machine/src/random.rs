//! Randomness from the operating system, for secrets and ids.

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("every system that we run on has a source of randomness");
    bytes
}

pub fn number() -> u64 {
    u64::from_le_bytes(bytes())
}
