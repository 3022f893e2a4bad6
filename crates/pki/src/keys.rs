//! Keys in each of the forms that PEM files hold. Both readers give `None` for a block of another kind, and
//! `Some(None)` for one that cannot be used.

use pem::Pem;
use rcgen::{KeyPair, PublicKeyData};
use yasna::models::ObjectIdentifier;

const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10045, 2, 1];
/// P-256 and P-384.
const CURVES: [&[u64]; 2] = [&[1, 2, 840, 10045, 3, 1, 7], &[1, 3, 132, 0, 34]];

pub(crate) fn private(block: &Pem) -> Option<Option<KeyPair>> {
    let read = |pkcs8: &[u8]| KeyPair::try_from(pkcs8).ok();
    let key = block.contents();
    Some(match block.tag() {
        "PRIVATE KEY" => read(key),
        "RSA PRIVATE KEY" => read(&pkcs8(RSA, None, key)),
        "EC PRIVATE KEY" => CURVES.into_iter().find_map(|curve| read(&pkcs8(ELLIPTIC, Some(curve), key))),
        _ => return None,
    })
}

/// The SubjectPublicKeyInfo of a certificate or of either half of a key.
pub(crate) fn public(block: &Pem) -> Option<Option<Vec<u8>>> {
    Some(match block.tag() {
        "PUBLIC KEY" => Some(block.contents().into()),
        "CERTIFICATE" => {
            x509_parser::parse_x509_certificate(block.contents()).ok().map(|(_, parsed)| parsed.public_key().raw.into())
        }
        _ => private(block)?.map(|key| key.subject_public_key_info()),
    })
}

fn pkcs8(algorithm: &[u64], curve: Option<&[u64]>, key: &[u8]) -> Vec<u8> {
    yasna::construct_der(|document| {
        document.write_sequence(|fields| {
            fields.next().write_u8(0);
            fields.next().write_sequence(|fields| {
                fields.next().write_oid(&ObjectIdentifier::from_slice(algorithm));
                match curve {
                    Some(curve) => fields.next().write_oid(&ObjectIdentifier::from_slice(curve)),
                    None => fields.next().write_null(),
                }
            });
            fields.next().write_bytes(key);
        });
    })
}
