//! Overload, and what docs/limits.md says of it.

mod connections;
mod figures;
mod requests;

use coracle_apiserver::Options;

use crate::support::Api;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";

/// Each user's token is their name. `nobody` may do nothing.
async fn start(configure: impl FnOnce(&mut Options)) -> Api {
    Api::start_with(|options| {
        let users = b"ann,ann,1,system:masters\nbob,bob,2,system:masters\ncy,cy,3,system:masters\nnobody,nobody,4\n";
        options.authentication.set_token_file(users).unwrap();
        options.test_controls = true;
        configure(options);
    })
    .await
}
