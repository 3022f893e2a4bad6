//! The calls that return one object.

use std::{fmt, marker::PhantomData};

use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};

use super::request::{Request, to_json};
use crate::{Error, Result, Status, wire};

/// A successful reply. A server may answer any call with a `Status` in place of the object.
#[derive(Clone, Debug)]
pub enum Reply<K> {
    /// The object. After a deletion, its metadata says whether it is still there, waiting.
    Object(K),
    /// A report of success. After a deletion, it means that the object is gone.
    Status(Status),
}

impl<K> Reply<K> {
    /// The object, if one came.
    pub fn object(self) -> Option<K> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }
}

pub(super) async fn reply<K: DeserializeOwned>(request: Request) -> Result<Reply<K>> {
    Ok(match request.fetch().await? {
        Reply::Object(json) => Reply::Object(wire::decode(&json)?),
        Reply::Status(status) => Reply::Status(status),
    })
}

async fn object<K: DeserializeOwned>(request: Request) -> Result<K> {
    let json = request.fetch().await?.object().or_else(|| request.sent());
    let advice = "the call succeeded, but the server sent a Status and no object; end the call with `.reply()`";
    wire::decode(&json.ok_or_else(|| Error::decode("the reply", advice))?)
}

macro_rules! object_call {
    ($(#[$documentation:meta])* $name:ident) => {
        $(#[$documentation])*
        #[derive(Debug)]
        #[must_use = "a call does nothing until it is awaited"]
        pub struct $name<K>(Request, PhantomData<fn() -> K>);

        impl<K> $name<K> {
            pub(crate) fn new(request: Request) -> Self {
                Self(request, PhantomData)
            }

            /// Sends the call, and returns whichever of an object and a `Status` the server answers with.
            pub async fn reply(self) -> Result<Reply<K>>
            where
                K: DeserializeOwned,
            {
                reply(self.0).await
            }
        }

        impl<K: DeserializeOwned + 'static> IntoFuture for $name<K> {
            type Output = Result<K>;
            type IntoFuture = BoxFuture<'static, Result<K>>;

            fn into_future(self) -> Self::IntoFuture {
                object(self.0).boxed()
            }
        }
    };
}

macro_rules! write_options {
    () => {
        /// Runs every check and returns the result, but stores nothing.
        pub fn dry_run(self) -> Self {
            Self::new(self.0.param("dryRun", "All"))
        }

        /// Has the server refuse unknown and repeated fields, of which it otherwise only warns.
        pub fn strict(self) -> Self {
            Self::new(self.0.param("fieldValidation", "Strict"))
        }
    };
}

object_call! {
    /// Reads one object.
    Get
}

impl<K: DeserializeOwned> Get<K> {
    /// Sends the call, and returns `None` if the object does not exist. A resource that is not served is an error.
    pub async fn optional(self) -> Result<Option<K>> {
        match object(self.0).await {
            Err(Error::Api(status)) if status.code == 404 && !status.details.name.is_empty() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

object_call! {
    /// A create, an update or a patch, which yields the object as stored.
    ///
    /// If the server reports success with a `Status` alone, a create or an update yields the object as sent.
    Write
}

impl<K> Write<K> {
    write_options!();

    /// Names the writer in `managedFields`. The default is the start of the user agent.
    pub fn manager(self, name: &str) -> Self {
        Self::new(self.0.param("fieldManager", name))
    }
}

object_call! {
    /// A server-side apply, which yields the object as stored.
    Apply
}

impl<K> Apply<K> {
    write_options!();

    /// Takes fields from other managers, where the apply would otherwise end in a conflict.
    pub fn force(self) -> Self {
        Self::new(self.0.param("force", true))
    }
}

/// A change to part of an object.
#[derive(Clone)]
pub struct Patch {
    pub(crate) media_type: &'static str,
    pub(crate) body: Result<Vec<u8>>,
}

impl Patch {
    /// A merge patch (RFC 7386): objects merge, `null` removes, and lists are replaced.
    pub fn merge(patch: impl Serialize) -> Self {
        Self { media_type: "application/merge-patch+json", body: to_json(&patch) }
    }

    /// A strategic merge patch, which also merges lists by key. Only built-in kinds take one.
    pub fn strategic(patch: impl Serialize) -> Self {
        Self { media_type: "application/strategic-merge-patch+json", body: to_json(&patch) }
    }

    /// A JSON patch (RFC 6902): a list of operations.
    pub fn json(operations: impl Serialize) -> Self {
        Self { media_type: "application/json-patch+json", body: to_json(&operations) }
    }
}

impl fmt::Debug for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Patch").field(&self.media_type).finish_non_exhaustive()
    }
}
