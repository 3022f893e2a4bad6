//! JSON Web Tokens, signed with ES256, ES384 or RS256.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use rcgen::{KeyPair, PublicKeyData};
use ring::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, RsaKeyPair, UnparsedPublicKey},
};
use serde_json::{Value, json};
use x509_parser::{prelude::FromDer, public_key::PublicKey, x509::SubjectPublicKeyInfo};

use crate::{Error, failed, keys, new_key};

const UNSUPPORTED: &str = "the key is not P-256, P-384, or RSA of at least 2048 bits";

/// A key that signs tokens, and verifies its own.
pub struct TokenKey {
    key: KeyPair,
    signer: Signer,
    verifier: TokenVerifier,
}

enum Signer {
    Ecdsa(EcdsaKeyPair),
    Rsa(RsaKeyPair),
}

impl TokenKey {
    /// Makes a new key, which signs with ES256.
    pub fn generate() -> Result<Self, Error> {
        Self::new(new_key()?)
    }

    /// Reads the first private key: P-256, P-384 or RSA, in PKCS#8, SEC1 or PKCS#1.
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        let found = pem::parse_many(pem).unwrap_or_default().iter().find_map(keys::private);
        Self::new(
            found.ok_or_else(|| failed("the key is not a private key in PEM"))?.ok_or_else(|| failed(UNSUPPORTED))?,
        )
    }

    fn new(key: KeyPair) -> Result<Self, Error> {
        let verifier = TokenVerifier::new(&key.subject_public_key_info())?;
        let ecdsa =
            |curve| EcdsaKeyPair::from_pkcs8(curve, key.serialized_der(), &SystemRandom::new()).map(Signer::Ecdsa);
        let signer = match verifier.algorithm {
            Algorithm::Es256 => ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            Algorithm::Es384 => ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            Algorithm::Rs256 => RsaKeyPair::from_pkcs8(key.serialized_der()).map(Signer::Rsa),
        };
        Ok(Self { signer: signer.map_err(|_| failed(UNSUPPORTED))?, key, verifier })
    }

    /// The private key, in PKCS#8.
    pub fn to_pem(&self) -> String {
        self.key.serialize_pem()
    }

    /// Its public half.
    pub fn verifier(&self) -> &TokenVerifier {
        &self.verifier
    }

    /// The public key, as a JSON Web Key.
    pub fn jwk(&self) -> Value {
        self.verifier.jwk()
    }

    /// Makes a token of `claims`.
    pub fn sign(&self, claims: &[u8]) -> Result<String, Error> {
        let header = json!({"alg": self.verifier.jwk["alg"], "kid": self.verifier.jwk["kid"]}).to_string();
        let (signed, random) = (format!("{}.{}", BASE64.encode(header), BASE64.encode(claims)), SystemRandom::new());
        let signature = match &self.signer {
            Signer::Ecdsa(key) => BASE64.encode(key.sign(&random, signed.as_bytes()).map_err(failed)?),
            Signer::Rsa(key) => {
                let mut bytes = vec![0; key.public().modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &random, signed.as_bytes(), &mut bytes).map_err(failed)?;
                BASE64.encode(bytes)
            }
        };
        Ok(format!("{signed}.{signature}"))
    }

    /// The claims of a token that this key signed. The header has no say in how it is verified.
    pub fn verify(&self, token: &str) -> Option<Vec<u8>> {
        self.verifier.verify(token)
    }
}

impl fmt::Debug for TokenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenKey").field("id", &self.verifier.jwk["kid"]).finish_non_exhaustive()
    }
}

/// The public half of a key that signs tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenVerifier {
    algorithm: Algorithm,
    key: Vec<u8>,
    jwk: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Algorithm {
    Es256,
    Es384,
    Rs256,
}

impl TokenVerifier {
    /// Reads every certificate, public key and private key. There must be at least one.
    pub fn all_from_pem(pem: &str) -> Result<Vec<Self>, Error> {
        let blocks = pem::parse_many(pem).unwrap_or_default();
        let found =
            blocks.iter().filter_map(keys::public).map(|key| Self::new(&key.ok_or_else(|| failed(UNSUPPORTED))?));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        if found.is_empty() { Err(failed("there is no key or certificate in PEM")) } else { Ok(found) }
    }

    fn new(public_key_info: &[u8]) -> Result<Self, Error> {
        let (_, info) = SubjectPublicKeyInfo::from_der(public_key_info).map_err(|_| failed(UNSUPPORTED))?;
        // The point is uncompressed: a tag, and two coordinates of the same length.
        let ecdsa = |name: &str, curve: &str, point: &[u8]| {
            let (x, y) = point[1..].split_at(point.len() / 2);
            json!({"kty": "EC", "alg": name, "crv": curve, "x": BASE64.encode(x), "y": BASE64.encode(y)})
        };
        let unsigned = |number: &[u8]| BASE64.encode(number.strip_prefix(&[0]).unwrap_or(number));
        let (algorithm, mut jwk) = match info.parsed() {
            Ok(PublicKey::EC(point)) if point.data().len() == 65 => {
                (Algorithm::Es256, ecdsa("ES256", "P-256", point.data()))
            }
            Ok(PublicKey::EC(point)) if point.data().len() == 97 => {
                (Algorithm::Es384, ecdsa("ES384", "P-384", point.data()))
            }
            Ok(PublicKey::RSA(key)) if key.modulus.len() >= 256 => (
                Algorithm::Rs256,
                json!({"kty": "RSA", "alg": "RS256", "n": unsigned(key.modulus), "e": unsigned(key.exponent)}),
            ),
            _ => return Err(failed(UNSUPPORTED)),
        };
        jwk["use"] = "sig".into();
        jwk["kid"] = BASE64.encode(digest(&SHA256, public_key_info)).into();
        Ok(Self { algorithm, key: info.subject_public_key.data.to_vec(), jwk })
    }

    /// The key, as a JSON Web Key.
    pub fn jwk(&self) -> Value {
        self.jwk.clone()
    }

    /// The claims of a token that this key's private half signed. The header has no say in how it is verified.
    pub fn verify(&self, token: &str) -> Option<Vec<u8>> {
        let algorithm: &dyn signature::VerificationAlgorithm = match self.algorithm {
            Algorithm::Es256 => &signature::ECDSA_P256_SHA256_FIXED,
            Algorithm::Es384 => &signature::ECDSA_P384_SHA384_FIXED,
            Algorithm::Rs256 => &signature::RSA_PKCS1_2048_8192_SHA256,
        };
        let (signed, signature) = token.rsplit_once('.')?;
        UnparsedPublicKey::new(algorithm, &self.key).verify(signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        BASE64.decode(signed.split_once('.')?.1).ok()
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
