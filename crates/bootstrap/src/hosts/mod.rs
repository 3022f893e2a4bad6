//! The names and addresses of the control plane and the nodes, as a gRPC stream. `proto/hosts.proto` describes it.
//!
//! ```no_run
//! use coracle_bootstrap::hosts::{HostStream, StreamError, Table};
//!
//! # async fn example(pool: coracle_transport::Pool) -> Result<(), StreamError> {
//! let mut table = Table::default();
//! let mut stream = HostStream::open(&pool, table.cursor()).await?;
//! loop {
//!     table.apply(stream.next().await?);
//!     println!("{} hosts", table.records().count());
//! }
//! # }
//! ```

mod client;
mod feed;
mod grpc;
mod journal;
mod records;
mod seats;
mod service;
mod wire;

pub use client::{HostStream, StreamError};
pub(crate) use feed::{ControlPlane, is_control_plane_name};
pub(crate) use grpc::is_grpc;
pub use records::{Record, Table, Update};
pub(crate) use service::HostService;
