//! Carries a volunteer's secret to another port of the same host, which shares only cookies with this one.
//!
//! Every server on that host is sent the cookie, perhaps in the clear. So the secret is sealed under an
//! invitation's token, whose holders are admitted anyway. The plain link's token would protect nothing.

use hex::FromHex;

type Secret = [u8; 32];

/// A tag, and then the secret under a pad that follows from the tag, in hexadecimal digits.
pub fn seal(secret: &Secret, token: &str) -> String {
    let tag = tag(secret, token);
    hex::encode([*tag.as_bytes(), padded(secret, tag.as_bytes(), token)].concat())
}

/// There is no secret unless it was sealed under this token.
pub fn unseal(sealed: &str, token: &str) -> Option<Secret> {
    let (claimed, secret) = sealed.split_at_checked(64)?;
    let claimed = Secret::from_hex(claimed).ok()?;
    let secret = padded(&Secret::from_hex(secret).ok()?, &claimed, token);
    (tag(&secret, token) == claimed).then_some(secret)
}

fn tag(secret: &Secret, token: &str) -> blake3::Hash {
    blake3::keyed_hash(&blake3::derive_key("taskgrove identity tag", token.as_bytes()), secret)
}

fn padded(secret: &Secret, tag: &[u8], token: &str) -> Secret {
    let pad =
        blake3::keyed_hash(&blake3::derive_key("taskgrove identity pad", token.as_bytes()), tag);
    std::array::from_fn(|at| secret[at] ^ pad.as_bytes()[at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_token_opens_a_sealed_secret() {
        let sealed = seal(&[0xab; 32], "ours");
        assert!(!sealed.contains("abababab"));
        assert_eq!(unseal(&sealed, "ours"), Some([0xab; 32]));
        assert_eq!(unseal(&sealed, "other"), None);
        for damaged in ["", &sealed[2..], &"0".repeat(128), &"é".repeat(64)] {
            assert_eq!(unseal(damaged, "ours"), None);
        }
    }
}
