//! Dialling, typed calls and TLS listening, over HTTP/2 and HTTP/1.1. It knows nothing of Kubernetes kinds.
//!
//! This crate is plumbing for Coracle's other crates, and for programs that call or serve their own APIs with a
//! cluster's certificates. To call Kubernetes, use `coracle-client`.

#![warn(unreachable_pub)]

mod body;
mod bundle;
mod call;
mod dial;
pub mod grpc;
mod listen;
mod pool;
mod proxy;
mod tls;

pub use body::Body;
pub use call::{Authenticator, CallError};
pub use dial::{DialError, Dialer};
pub use listen::{Connection, ConnectionLimits, Peer, serve, serve_within};
pub use pool::Pool;
pub use proxy::Proxy;
pub use tls::{ClientTls, Identity, ServerTls, TlsError, Trust};

/// Any failure of a connection or a body.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
