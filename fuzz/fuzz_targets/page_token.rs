//! A `continue` token, the JSON inside one, or the key that one starts at.

#![no_main]

#[path = "../../crates/apiserver/src/verbs/page_token.rs"]
mod page_token;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use libfuzzer_sys::fuzz_target;
use page_token::Token;

fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let sent = [&*text, &BASE64_URL_SAFE_NO_PAD.encode(input)].map(Token::decode);
    for token in sent.into_iter().flatten().chain([Token { start: text.into(), ..Token::default() }]) {
        let written = token.encode();
        assert!(written.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)), "unfit for a URL");
        let read = Token::decode(&written).unwrap();
        assert_eq!((read.revision, read.start, read.remaining), (token.revision, token.start, token.remaining));
    }
});
