//! JSON Web Tokens, signed with ES256.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use rcgen::{KeyPair, PublicKeyData};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, UnparsedPublicKey},
};
use serde_json::{Value, json};

use crate::{Error, failed, new_key};

/// A key that signs tokens, and verifies its own.
pub struct TokenKey {
    key: KeyPair,
    signer: EcdsaKeyPair,
    id: String,
}

impl TokenKey {
    /// The name of the algorithm in a token's header.
    pub const ALGORITHM: &str = "ES256";

    /// Makes a new key.
    pub fn generate() -> Result<Self, Error> {
        Self::new(new_key()?)
    }

    /// Reads what [`Self::to_pem`] writes: a P-256 key in PKCS#8.
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Self::new(KeyPair::from_pem(pem).map_err(|_| failed("the key is not a PKCS#8 key in PEM"))?)
    }

    fn new(key: KeyPair) -> Result<Self, Error> {
        let signer =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.serialized_der(), &SystemRandom::new());
        let signer = signer.map_err(|_| failed("the key is not a P-256 key"))?;
        Ok(Self { id: BASE64.encode(digest(&SHA256, &key.subject_public_key_info())), key, signer })
    }

    /// The private key.
    pub fn to_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// The public key, as a JSON Web Key.
    pub fn jwk(&self) -> Value {
        // The point is uncompressed: a tag, and two coordinates of the same length.
        let (x, y) = self.key.der_bytes()[1..].split_at(32);
        let (x, y) = (BASE64.encode(x), BASE64.encode(y));
        json!({"use": "sig", "kty": "EC", "kid": self.id, "crv": "P-256", "alg": Self::ALGORITHM, "x": x, "y": y})
    }

    /// Makes a token of `claims`.
    pub fn sign(&self, claims: &[u8]) -> Result<String, Error> {
        let header = json!({"alg": Self::ALGORITHM, "kid": self.id}).to_string();
        let signed = format!("{}.{}", BASE64.encode(header), BASE64.encode(claims));
        let signature = self.signer.sign(&SystemRandom::new(), signed.as_bytes()).map_err(failed)?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }

    /// The claims of a token that this key signed. The header has no say in how it is verified.
    pub fn verify(&self, token: &str) -> Option<Vec<u8>> {
        let (signed, signature) = token.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, self.key.der_bytes());
        key.verify(signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        BASE64.decode(signed.split_once('.')?.1).ok()
    }
}

impl fmt::Debug for TokenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenKey").field("id", &self.id).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_key_that_signed_a_token_verifies_it() {
        let [key, other] = [(); 2].map(|()| TokenKey::generate().unwrap());
        let token = key.sign(b"{}").unwrap();
        assert_eq!(TokenKey::from_pem(&key.to_pem()).unwrap().verify(&token).unwrap(), b"{}");
        assert_eq!(other.verify(&token), None);
        let [header, claims, signature] = token.split('.').collect::<Vec<_>>().try_into().unwrap();
        for damaged in [format!("{header}.W10.{signature}"), format!("{header}.{claims}."), String::new()] {
            assert_eq!(key.verify(&damaged), None);
        }
    }
}
