//! A join token, or any of the three layers of a machine's proof: its text, its envelope or its claims.

#![no_main]

#[path = "../../crates/bootstrap/src/node_name.rs"]
mod node_name;
#[path = "../../crates/bootstrap/src/proofs/wire.rs"]
mod wire;

use base64::{Engine, engine::general_purpose::STANDARD};
use libfuzzer_sys::fuzz_target;
use node_name::NodeName;
use wire::Proof;

fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    if let Some((id, secret)) = wire::split_token(&text) {
        assert_eq!((format!("{id}.{secret}"), id.len(), secret.len()), (text.to_string(), 6, 16));
        assert_fits_a_path(&format!("bootstrap-token-{id}"));
    }
    let layers = [&*text, &STANDARD.encode(input), &Proof::encode(input, b"signature").unwrap()];
    for proof in layers.into_iter().filter_map(Proof::decode) {
        assert_eq!(proof.node.as_str(), proof.claims.instance);
        assert_fits_a_path(proof.node.as_str());
        // Another reader of the signed bytes must not find another node in them.
        if let Ok(signed @ serde_json::Value::Object(_)) = serde_json::from_slice(&proof.data) {
            assert_eq!(signed["instance"], proof.node.as_str());
        }
        let again = Proof::decode(&Proof::encode(&proof.data, &proof.signature).unwrap()).unwrap();
        assert_eq!((again.node, again.data, again.signature), (proof.node, proof.data, proof.signature));
    }
});

/// The API server's own rule for the name of a Node or a Secret.
fn assert_fits_a_path(name: &str) {
    assert_eq!(coracle_schema::names::dns_subdomain(name), Vec::<String>::new(), "{name:?}");
}
